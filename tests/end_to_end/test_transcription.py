"""examples/transcribe.py, with the trained Whisper-tiny."""

import re
import runpy
import sys

import numpy as np
import onnxruntime
import pytest
import soundfile
import soxr
import transcription

from clarinet import hub

pytestmark = pytest.mark.sweep


def words(text):
    return re.findall(r"\w+", text.lower())


def test_the_example_prints_what_is_said(tmp_path, monkeypatch, capsys):
    try:
        hub.download("Xenova/whisper-tiny", "tokenizer.json")
        samples, rate = soundfile.read(transcription.save_speech(tmp_path / "mono.wav"))
    except hub.OfflineError as error:
        pytest.skip(str(error))
    # As a recorder saves it. The speech comes again in the second half minute.
    samples = np.concatenate([np.pad(samples, (0, 30 * rate - len(samples))), samples])
    stereo = np.column_stack([soxr.resample(samples, rate, 48_000)] * 2)
    soundfile.write(path := tmp_path / "my récit.WAV", stereo / 2, 48_000, "PCM_24")
    monkeypatch.setattr(sys, "argv", ["transcribe.py", str(path)])
    runpy.run_path(str(transcription.EXAMPLE), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == transcription.transcriber(path, onnxruntime.InferenceSession, np.asarray)()
    said = words(transcription.TEXT.partition(".")[2])  # The voice slurs its first sentence.
    assert [words(line)[-len(said) :] for line in lines] == [said] * 2


@pytest.mark.parametrize(
    ("name", "cause"), [("no.wav", "No such file"), ("text", "not recognised")]
)
def test_a_file_that_cannot_be_read(name, cause, tmp_path, monkeypatch):
    (tmp_path / "text").write_text("This is no recording.")
    monkeypatch.setattr(sys, "argv", ["transcribe.py", str(tmp_path / name)])
    with pytest.raises(SystemExit, match=f"Cannot read .*{name}: .*{cause}"):
        runpy.run_path(str(transcription.EXAMPLE), run_name="__main__")
