"""`detect` and `classify` on folders and videos, in this process and on the reference device."""

import json
import struct
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import onnx
import pytest
from PIL import Image
from support.commands import run_here
from support.detectors import seeded_yolox
from support.onnx_models import small_cnn

from clarinet.models import ObjectDetector
from clarinet.models.video import WRITTEN_SUFFIXES, Video, VideoWriter

PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8))
PHOTO = PHOTO.resize((97, 61))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLARINET_DEVICE", "reference")
    onnx.save(seeded_yolox(), "yolox.onnx")
    Path("my photos/more").mkdir(parents=True)
    PHOTO.save("my photos/a.png")
    (turned := Image.Exif())[274] = 6
    PHOTO.rotate(90, expand=True).save("my photos/more/[b] 猫.TIFF", exif=turned)
    for stray in "notes.txt", ".DS_Store", "empty.jpg":
        Path("my photos", stray).touch()


def write_video(path, count):
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1" if path.endswith("mkv") else "png", 10)
        stream.codec_context.width, stream.codec_context.height = PHOTO.size
        stream.codec_context.pix_fmt = "bgr0" if path.endswith("mkv") else "rgb24"
        for i in range(count):
            container.mux(stream.encode(av.VideoFrame.from_image(PHOTO.rotate(9 * i))))
        container.mux(stream.encode())


def test_a_photo_is_printed_and_drawn():
    printed, messages = run_here("detect", "yolox.onnx", "my photos/a.png")
    best = ObjectDetector("yolox.onnx").detect(PHOTO)[0]
    assert f"{best.score:.1%}  {best.label}  left {best.box[0]:.0f}," in printed.splitlines()[1]
    assert "Taking the yolox head, 96 x 64 BGR" in messages
    with Image.open("a-boxes.png") as drawn:
        assert drawn.size == PHOTO.size
        assert drawn.tobytes() != PHOTO.tobytes()


def test_a_folder_goes_on_after_a_bad_file():
    for _ in range(2):  # The second run does not take the first one's drawings for photos.
        arguments = "yolox.onnx", "my photos", "-o", "my photos/out", "--json"
        printed, messages = run_here("detect", *arguments, status=1)
        report = json.loads(printed)
        first, turned = report["results"]
    assert first["detections"] == turned["detections"] != []
    assert list(report["failed"]) == ["my photos/empty.jpg"]
    assert "notes.txt" in messages
    assert {x.name for x in Path(report["output"]).rglob("*.*")} == {"a.png", "[b] 猫.TIFF.jpg"}


def test_classify_takes_a_file_and_a_folder():
    onnx.save(small_cnn(), "cnn.onnx")
    Path("names.txt").write_text("ant\nbee\ncat\ndog\neel\n")
    arguments = "my photos", "--model", "cnn.onnx", "--labels", "names.txt", "--json"
    first, turned = json.loads(run_here("classify", *arguments, status=1)[0])["results"]
    assert first["predictions"] == turned["predictions"]
    assert {x["label"] for x in first["predictions"]} == {"ant", "bee", "cat", "dog", "eel"}


def test_each_frame_of_a_video_gets_its_own_boxes():
    write_video("clip.mkv", 6)
    printed, _ = run_here("detect", "yolox.onnx", "clip.mkv", "-o", "new/out.mp4", "--json")
    detector = ObjectDetector("yolox.onnx")
    frames = zip(json.loads(printed)["results"], detector.detect_video("clip.mkv"), strict=True)
    for i, (result, frame) in enumerate(frames):
        assert frame.detections == detector.detect(PHOTO.rotate(9 * i))
        assert [x["score"] for x in result["detections"]] == [x.score for x in frame.detections]
        assert (result["frame"], result["seconds"]) == (i, pytest.approx(i / 10))
    with Video("new/out.mp4") as drawn:
        assert [seconds for seconds, _ in drawn] == pytest.approx(np.arange(6) / 10)
    assert [x.name for x in Path("new").iterdir()] == ["out.mp4"]


@pytest.mark.parametrize("suffix", WRITTEN_SUFFIXES)
def test_each_format_keeps_the_frames_times(suffix):
    times = [0, 0.1, 0.4]
    with VideoWriter(path := Path(f"out{suffix}"), Fraction(10)) as writer:
        for seconds in times:
            writer.write(seconds, PHOTO)
    with Video(path) as written:
        assert [seconds for seconds, _ in written] == pytest.approx(times)


def test_an_interruption_in_the_first_frame_leaves_the_old_video(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    Path("new").mkdir()
    (path := Path("new/out.mp4")).write_text("old")
    monkeypatch.setattr(picture := PHOTO.copy(), "load", interrupt)
    with pytest.raises(KeyboardInterrupt), VideoWriter(path, Fraction(10)) as writer:
        writer.write(0, picture)
    assert [x.read_text() for x in Path("new").iterdir()] == ["old"]


def test_a_phones_video_is_turned_upright():
    write_video("clip.mov", 1)
    content = bytearray(Path("clip.mov").read_bytes())
    clockwise = 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30
    struct.pack_into(">9i", content, content.index(b"tkhd") + 44, *clockwise)
    Path("12:30.mov").write_bytes(content)
    with Video("12:30.mov") as video:
        ((_, rgb),) = video
    np.testing.assert_array_equal(rgb, PHOTO.rotate(-90, expand=True))


def test_a_video_that_is_cut_short_gets_a_warning(caplog):
    write_video("clip.mkv", 40)
    content = Path("clip.mkv").read_bytes()
    Path("clip.mkv").write_bytes(content[: len(content) // 4])
    with Video("clip.mkv") as video:
        assert 0 < len(list(video)) < 20
    assert "seems cut short" in caplog.text


def test_a_video_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    Path("clip.mp4").touch()
    assert "clarinet[video]" in run_here("detect", "yolox.onnx", "clip.mp4", status=1)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("detect yolox.onnx missing.jpg", "cannot read missing.jpg"),
        ("detect yolox.onnx a.png -o a.png", "would replace a.png"),
        ("detect yolox.onnx a.png ./a.png", "would replace that of a.png"),
        ("detect yolox.onnx a.png -o a.txt", "end its name in .png"),
        ("detect yolox.onnx . -o a.png", "need a folder"),
        ("detect yolox.onnx a.png --size big", "--size is written as"),
        ("detect yolox.onnx a.png --labels missing.txt", "cannot read missing.txt"),
        ("detect yolox.onnx bad.mp4", "cannot read bad.mp4"),
        ("classify yolox.onnx a.png", "--model yolox.onnx"),
        ("classify a.png --std 1", "own settings decide std"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    PHOTO.save("a.png")
    Path("bad.mp4").write_text("not a video")
    before = sorted(Path().iterdir())
    assert message in run_here(*arguments.split(), status=1)[1]
    assert sorted(Path().iterdir()) == before
