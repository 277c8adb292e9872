import pytest
from support.harness import hardware

from clarinet.kernels.codegen.emitter import Emitter


@pytest.fixture
def force(monkeypatch):
    """Answers a question as a tuner would, for every unit that asks it."""
    choose, answers = Emitter.choose, {}

    def chosen(emitter, question, candidates):
        emitter.decisions.update(answers)
        return choose(emitter, question, candidates)

    monkeypatch.setattr(Emitter, "choose", chosen)
    return lambda question, candidate: answers.update({question: str(candidate)})


@pytest.fixture
def needs_tensor_cores():
    if not hardware().has_tensor_cores:
        pytest.skip("the device has no tensor cores")


@pytest.fixture
def needs_warpgroups():
    if not hardware().has_warpgroups:
        pytest.skip("the device has no wgmma")
