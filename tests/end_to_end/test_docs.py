import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import tflite_cases
from support.detectors import seeded_yolox
from support.onnx_models import small_cnn
from typer.testing import CliRunner

from clarinet import hub, nn, vision
from clarinet.cli import app

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
TUTORIAL = DOCS / "tutorial.md"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.glob("*.md"))]


def blocks(language):
    """Those that stand alone. The tutorial's build on each other."""
    pattern = f"```{language}\n(.*?)```"
    pages = (x for x in PAGES if x != TUTORIAL)
    return [(x.stem, text) for x in pages for text in re.findall(pattern, x.read_text(), re.DOTALL)]


def commands_in(block):
    """Without the synopses, which have brackets."""
    return [x for x in block.splitlines() if re.match(r"clarinet [^\[]*$", x)]


def run_command(line):
    done = CliRunner().invoke(app, shlex.split(line, comments=True)[1:], catch_exceptions=False)
    assert done.exit_code == 0, done.output


EXAMPLES = [(page, text) for page, text in blocks("python") if page != "architecture"]
COMMANDS = [(page, commands_in(text)) for page, text in blocks("sh")]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """What the examples take for granted."""
    monkeypatch.chdir(tmp_path)
    model = small_cnn()
    model.graph.input[0].name = model.graph.node[0].input[0] = "image"
    onnx.save(model, "model.onnx")
    onnx.save(seeded_yolox(), "yolox_nano.onnx")
    Path("photos").mkdir()
    for path in ("photo.jpg", "photos/cat.jpg"):
        shutil.copy(ROOT / "examples" / "cat.jpg", path)
    return {"pixels": np.ones((1, 3, 8, 8), "f4"), "photo": np.eye(9, dtype="u1")}


def can_download(repository, file):
    try:
        return bool(hub.download(repository, file))
    except hub.OfflineError:
        return False


def names_in(page, heading):
    section = (DOCS / page).read_text().partition(f"# {heading}\n")[2].partition("\n#")[0]
    return set(re.findall(r"`(\w+)`", section))


@pytest.mark.parametrize("example", [x for _, x in EXAMPLES], ids=[x for x, _ in EXAMPLES])
def test_an_example_runs(example, files):
    exec(example, files)


def test_the_example_of_an_operator_is_the_real_one():
    (example,) = (text for page, text in blocks("python") if page == "architecture")
    sources = (ROOT / "src/clarinet/frontends/onnx/operators").glob("*.py")
    assert any(example in path.read_text() for path in sources)


@pytest.mark.integration
@pytest.mark.parametrize("lines", [pytest.param(x, id=page) for page, x in COMMANDS if x])
def test_an_example_of_commands_runs(lines, files, monkeypatch):
    monkeypatch.setattr("clarinet.tools.caches.rebuildable_folders", list)  # Other tests' kernels.
    monkeypatch.setattr("clarinet.runtime.tuning.cached_file", lambda: Path("cached.json"))
    monkeypatch.setattr("clarinet.runtime.tuning.tuner.search", lambda *_: ({}, 1, 1))  # Minutes.
    for line in lines:
        needs_resnet = line.startswith("clarinet classify")
        if not needs_resnet or can_download("microsoft/resnet-50", "model.safetensors"):
            run_command(line)


@pytest.mark.sweep  # It downloads 90 MB.
def test_the_tutorial_runs_and_its_python_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    if not can_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"):
        pytest.skip("there is no network")
    monkeypatch.chdir(tmp_path)
    steps, names = re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL), {}
    for (language, code), (_, shown) in zip(steps[::2], steps[1::2], strict=True):
        if language == "python":
            exec(code, names)
            assert capsys.readouterr().out == shown
        else:  # What a command prints depends on the machine.
            for line in commands_in(code):
                run_command(line)
    assert "gemm" in Path("report.html").read_text()


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_every_path_that_developers_are_given_exists(page):
    paths = re.findall(r"`(\w+(?:/[\w.]+)+)`", (ROOT / page).read_text())
    folders = ROOT, ROOT / "src/clarinet"
    assert paths
    assert [x for x in paths if not any((folder / x).exists() for folder in folders)] == []


def test_every_make_target_is_listed():
    (targets,) = re.findall(r"^\.PHONY: (.*)", (ROOT / "Makefile").read_text(), re.M)
    listed = re.findall(r"^\| `make ([\w-]+)`", (ROOT / "CONTRIBUTING.md").read_text(), re.M)
    assert set(listed) == set(targets.split()) - {"driver"}  # Only the other targets call it.


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                anchors = [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
                assert anchor in anchors, (page.name, path, anchor)


@pytest.mark.parametrize(("module", "page"), [(nn, "layers.md"), (vision, "vision.md")])
def test_every_function_is_listed(module, page):
    assert set(module.__all__) <= names_in(page, "All functions")


def test_the_list_of_operators_is_up_to_date():
    page = runpy.run_path(ROOT / "scripts" / "list_operators.py")["page"]
    assert (DOCS / "operators.md").read_text() == page(), "run `make docs`"


def test_every_inexact_tflite_operator_is_listed_with_its_bound():
    rows = re.findall(r"^\| `(\w+)` \| (.*) \| (\d) \|$", (DOCS / "tflite.md").read_text(), re.M)
    listed = {
        (name, dtype, int(bound)) for name, types, bound in rows for dtype in types.split(", ")
    }
    assert listed == {(x.label, x.dtype, x.bound) for x in tflite_cases.RECIPES if x.bound}
