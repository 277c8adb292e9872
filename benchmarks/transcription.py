"""Whisper-tiny's whole transcription, by the code of examples/transcribe.py on either engine."""

import json
import runpy
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
from workloads import PIPER

from clarinet import hub

EXAMPLE = Path(__file__).parents[1] / "examples" / "transcribe.py"
TEXT = (
    "The quick brown fox jumps over the lazy dog. We walked along the river in the morning, "
    "and the water was cold and clear."
)
_PHONEMES = (
    "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ.",  # noqa: RUF001
    "wiː wˈɔːkt ɐlˈɔŋ ðə ɹˈɪvɚ ɪnðə mˈɔːɹnɪŋ, ænd ðə wˈɔːɾɚ wʌz kˈoʊld ænd klˈɪɹ.",  # noqa: RUF001
)


def save_speech(path):
    """`TEXT`, in one of Piper's voices."""
    repository, file = PIPER
    settings = json.loads(hub.download(repository, f"{file}.json").read_bytes())
    voice, parts = onnxruntime.InferenceSession(hub.download(repository, file)), []
    for sentence in _PHONEMES:
        symbols = "_".join(f"^{sentence}$")
        ids = np.int64([[n for x in symbols for n in settings["phoneme_id_map"][x]]])
        feed = {"input": ids, "input_lengths": np.int64([ids.size])}
        parts.append(voice.run(None, feed | {"scales": np.float32([0, 1, 0])})[0].ravel())
    soundfile.write(path, np.concatenate(parts), settings["audio"]["sample_rate"])
    return path


def transcriber(path, open_session, place):
    """A function that gives the text of the file's first 30 seconds, from its samples."""
    example = runpy.run_path(str(EXAMPLE))
    audio = example["read_audio"](path)[: example["SAMPLES"]]
    whisper = example["Whisper"](open_session, place)
    return lambda: whisper.transcribe(example["log_mel_spectrogram"](audio))
