import re
import runpy
from pathlib import Path

import pytest
from support import tflite_cases

from clarinet import nn, vision

DOCS = Path(__file__).parents[1] / "docs"
EXAMPLES = [
    example
    for page in ("python.md", "shapes.md", "vision.md")
    for example in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
]


def names_in(page, heading):
    section = (DOCS / page).read_text().partition(f"# {heading}\n")[2].partition("\n#")[0]
    return set(re.findall(r"`(\w+)`", section))


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_runs(example):
    exec(example, {})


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
