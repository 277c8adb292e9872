"""Templates that were compiled as the package was built."""

import jinja2
import pytest

from clarinet.kernels.codegen import rendering, templates


@pytest.fixture
def template(monkeypatch, tmp_path):
    monkeypatch.setenv("CLARINET_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(templates, "FOLDER", tmp_path)
    monkeypatch.setattr(templates, "PRECOMPILED", tmp_path / "precompiled")
    (path := tmp_path / "a.cl").write_text("% for i in range(2)\n{{ i }}{{ text }};\n% endfor\n")
    templates.precompile()
    return path


def render():
    return rendering.environment.__wrapped__().get_template("a.cl").render(text=" x ")


def test_it_is_not_compiled_again(template, monkeypatch):
    monkeypatch.delattr(jinja2.Environment, "compile")
    assert render() == "0x;\n1x;\n"


def test_an_edit_takes_effect(template):
    template.write_text("{{ text }}!")
    assert render() == "x!"
