import json
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from support.commands import run_command, run_for_json
from support.onnx_models import HOSTILE

from clarinet import nn, tools
from clarinet.frontends.control import Round, loop
from clarinet.ir.tensor import as_tensor


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def in_a_browser(path, folder):
    """The page as Chromium has built it, or without Chromium as it is written."""
    if not (browser := shutil.which("chromium")):
        return path.read_text()
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", *offline]
    command = [browser, *options, f"--user-data-dir={folder}", "--dump-dom", path.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout


def test_the_command(cnn, tmp_path):
    assert "conv, norm" in run_command("profile", cnn)
    found = run_for_json("profile", cnn, "--html", "report.html", "--trace", "trace.json")
    kernels = found["kernels"]
    assert found["microseconds"] == pytest.approx(sum(x["microseconds"] for x in kernels))
    assert all(x["microseconds"] > 0 and x["gbps"] > 0 for x in kernels)
    assert ["conv", "norm", HOSTILE] in [x["nodes"] for x in kernels]

    spans = [x for x in json.loads(Path("trace.json").read_text())["traceEvents"] if x["ph"] == "X"]
    assert [(x["ts"], x["dur"]) for x in spans] == [
        (x["start"], x["microseconds"]) for x in kernels
    ]
    assert [x["ts"] for x in spans] == sorted(x["ts"] for x in spans)

    page = Page(in_a_browser(tmp_path / "report.html", tmp_path / "browser"))
    assert page.tags.count("rect") == len(kernels) == page.tags.count("tr") - 1
    assert page.tags.count("circle") == sum(x["gflops"] > 0 for x in kernels) > 0
    assert HOSTILE.partition(";")[0] in page.text
    assert "script" not in page.tags
    assert not {"src", "href"} & page.attributes


def test_rates_follow_from_the_shapes():
    weights = np.ones((48, 32), np.float32)
    found = tools.profile(lambda x: nn.matmul(x, weights), {"x": np.ones((20, 48), "f4")}, runs=1)
    nanoseconds, kernel = found.microseconds * 1e3, found.kernels[-1]
    assert kernel.gflops * nanoseconds == pytest.approx(2 * 20 * 48 * 32)
    assert kernel.gbps * nanoseconds == pytest.approx(4 * (20 * 48 + 48 * 32 + 20 * 32))


def test_each_round_of_a_loop_is_timed():
    def halve_until_small(x):
        def step(_, state):
            return Round(nn.sum(state[0]) > 2, [state[0] / 2])

        return loop(step, [x], as_tensor(100, np.dtype("int64")))[0]

    few, many = (
        len(tools.profile(halve_until_small, {"x": np.float32([0, n])}, runs=1).kernels)
        for n in (4, 4096)
    )
    assert many >= few + 10
