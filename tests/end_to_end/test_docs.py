import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import tflite_cases
from support.onnx_models import small_cnn
from typer.testing import CliRunner

from clarinet import hub, nn, vision
from clarinet.cli import app

DOCS = Path(__file__).parents[2] / "docs"
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(language):
    pattern = f"```{language}\n(.*?)```"
    return [(x.stem, text) for x in PAGES for text in re.findall(pattern, x.read_text(), re.DOTALL)]


EXAMPLES = [(page, text) for page, text in blocks("python") if page != "architecture"]
# Without the synopses, which have brackets.
COMMANDS = [
    (page, [x for x in text.splitlines() if re.match(r"clarinet [^\[]*$", x)])
    for page, text in blocks("sh")
]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """What the examples take for granted."""
    monkeypatch.chdir(tmp_path)
    model = small_cnn()
    model.graph.input[0].name = model.graph.node[0].input[0] = "image"
    onnx.save(model, "model.onnx")
    Path("photos").mkdir()
    for path in ("photo.jpg", "photos/cat.jpg"):
        shutil.copy(DOCS.parent / "examples" / "cat.jpg", path)
    return {"pixels": np.ones((1, 3, 8, 8), "f4"), "photo": np.eye(9, dtype="u1")}


def can_download_resnet():
    try:
        return bool(hub.download("microsoft/resnet-50", "model.safetensors"))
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
    sources = (DOCS.parent / "src/clarinet/frontends/onnx/operators").glob("*.py")
    assert any(example in path.read_text() for path in sources)


@pytest.mark.parametrize("lines", [pytest.param(x, id=page) for page, x in COMMANDS if x])
def test_an_example_of_commands_runs(lines, files, monkeypatch):
    monkeypatch.setattr("clarinet.tools.caches._rebuildable", list)  # The other tests' kernels.
    monkeypatch.setattr("clarinet.runtime.tuning.cached_file", lambda: Path("cached.json"))
    monkeypatch.setattr("clarinet.runtime.tuning.tuner.search", lambda *_: ({}, 1, 1))  # Minutes.
    for line in lines:
        if line.startswith("clarinet classify") and not can_download_resnet():
            continue
        done = CliRunner().invoke(app, shlex.split(line, comments=True)[1:], catch_exceptions=False)
        assert done.exit_code == 0, done.output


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
    page = runpy.run_path(DOCS.parent / "scripts" / "list_operators.py")["page"]
    assert (DOCS / "operators.md").read_text() == page(), "run `make docs`"


def test_every_inexact_tflite_operator_is_listed_with_its_bound():
    rows = re.findall(r"^\| `(\w+)` \| (.*) \| (\d) \|$", (DOCS / "tflite.md").read_text(), re.M)
    listed = {
        (name, dtype, int(bound)) for name, types, bound in rows for dtype in types.split(", ")
    }
    assert listed == {(x.label, x.dtype, x.bound) for x in tflite_cases.RECIPES if x.bound}
