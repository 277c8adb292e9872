"""examples/chat.py, with the real SmolLM2. `make models` runs it."""

import io
import runpy
import sys
from pathlib import Path

import pytest

from clarinet import hub

EXAMPLE = Path(__file__).parents[2] / "examples" / "chat.py"


@pytest.mark.sweep
def test_it_answers_and_remembers(monkeypatch, capsys):
    try:
        for name in "config.json", "tokenizer.json", "model.safetensors":
            folder = hub.download("HuggingFaceTB/SmolLM2-135M-Instruct", name).parent
    except hub.OfflineError as error:
        pytest.skip(str(error))
    monkeypatch.setattr(sys, "argv", ["chat.py", "--model", str(folder), "--tokens", "20"])
    monkeypatch.setattr(sys, "stdin", io.StringIO("What is the capital of France?\nAnd of Italy?"))
    runpy.run_path(EXAMPLE, run_name="__main__")
    assert capsys.readouterr().out.splitlines() == [
        "> The capital of France is Paris.",
        "> The capital of Italy is Rome.",
        "> ",
    ]
