"""Prints what is said in a WAV file, by Whisper-tiny, which it downloads at its first use.

pip install "clarinet[language]"
python examples/transcribe.py speech.wav
"""

import json
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import clarinet

REPOSITORY = "Xenova/whisper-tiny"
RATE, SAMPLES = 16_000, 30 * 16_000  # The model hears 30 seconds at a time.
WINDOW, HOP, MELS = 400, 160, 80


def read_audio(path):
    with Path(path).open("rb") as file:  # Given a name, libsndfile does not say why it fails.
        channels, rate = soundfile.read(file, dtype="float32", always_2d=True)
    return soxr.resample(channels.mean(1), rate, RATE)


def mel_filters():
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz, at 15 mels."""
    mels = np.linspace(0, 15 + 27 * np.log(RATE / 2000) / np.log(6.4), MELS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    hertz, corners = np.fft.rfftfreq(WINDOW, 1 / RATE), (edges[i : i + 3] for i in range(MELS))
    return np.float32([np.interp(hertz, x, [0, 2 / (x[2] - x[0]), 0]) for x in corners])


def log_mel_spectrogram(audio):
    padded = np.pad(np.pad(audio, (0, SAMPLES - len(audio))), WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[:SAMPLES:HOP]
    power = np.abs(np.fft.rfft(frames * np.float32(np.hanning(WINDOW + 1)[:-1]))) ** 2
    logs = np.log10(np.maximum(mel_filters() @ power.T, 1e-10))
    return (np.maximum(logs, logs.max() - 8)[None] + 4) / 4


class Whisper:
    def __init__(self, open_session=clarinet.Session, place=clarinet.to_device):
        """`place` puts an array where the sessions' results are to stay."""
        self.place, self.tokenizer = (
            place,
            Tokenizer.from_file(download("tokenizer.json")).compile(),
        )
        self.settings = json.loads(Path(download("generation_config.json")).read_bytes())
        self.encoder = open_session(download("onnx/encoder_model.onnx"))
        self.decoder = open_session(download("onnx/decoder_model_merged.onnx"))

    def transcribe(self, features):
        settings = self.settings
        (heard,) = self.encoder.run(["last_hidden_state"], {"input_features": self.place(features)})
        pasts = [x for x in self.decoder.get_inputs() if x.name.startswith("past")]
        wanted = ["logits", *(x.name.replace("past_key_values", "present") for x in pasts)]
        feed = {x.name: np.zeros((1, x.shape[1], 0, x.shape[3]), np.float32) for x in pasts}
        feed |= {"encoder_hidden_states": heard, "use_cache_branch": np.array([False])}

        def scores_after(token):
            logits, *present = self.decoder.run(wanted, feed | {"input_ids": np.int64([[token]])})
            # Only the first step gives the keys and the values of the audio.
            feed.update(
                (x.name, new) for x, new in zip(pasts, present, strict=True) if new.shape[0]
            )
            feed["use_cache_branch"] = np.array([True])
            return np.asarray(logits)[0, -1]

        scores = scores_after(settings["decoder_start_token_id"])
        language = max(settings["lang_to_id"].values(), key=scores.item)
        prompt = language, settings["task_to_id"]["transcribe"], settings["no_timestamps_token_id"]
        for token in prompt:
            scores = scores_after(token)
        scores[settings["begin_suppress_tokens"]] = -np.inf
        tokens, end = [], settings["eos_token_id"]
        while len(tokens) < settings["max_length"] // 2:
            scores[settings["suppress_tokens"]] = -np.inf
            if (token := scores[: end + 1].argmax().item()) == end:
                break
            tokens.append(token)
            scores = scores_after(token)
        return self.tokenizer.decode(tokens).strip()


def download(name):
    return hf_hub_download(REPOSITORY, name)


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] in ("-h", "--help"):
        sys.exit(__doc__)
    try:
        audio = read_audio(sys.argv[1])
    except OSError as error:
        sys.exit(f"Cannot read {sys.argv[1]}: {error.strerror}.")
    except soundfile.LibsndfileError as error:
        sys.exit(f"Cannot read {sys.argv[1]}: {error.error_string}")
    whisper = Whisper()
    for start in range(0, len(audio), SAMPLES):
        print(whisper.transcribe(log_mel_spectrogram(audio[start : start + SAMPLES])), flush=True)
