"""`clarinet detect`"""

import contextlib
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from clarinet.cli.options import JsonOption, ModelArgument, with_session_options
from clarinet.cli.photos import (
    BgrOption,
    LabelsOption,
    MeanOption,
    SizeOption,
    StdOption,
    photos_in,
    size_in,
)
from clarinet.cli.terminal import counting, errors, out, progress, report
from clarinet.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

    from clarinet.ir.types import Array
    from clarinet.models import Detection, ObjectDetector

_KEPT_SUFFIXES = ".jpg", ".jpeg", ".png", ".webp", ".mkv", ".mov", ".mp4"


@with_session_options
def detect(
    model: ModelArgument,
    sources: Annotated[
        list[Path], typer.Argument(metavar="PHOTO|FOLDER|VIDEO...", help="Where to look.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A file or a folder; by default NAME-boxes, here."),
    ] = None,
    draw: Annotated[bool, typer.Option(help="Write copies with the boxes drawn.")] = True,
    head: Annotated[
        Literal["ssd", "yolov5", "yolov8", "yolov10", "yolox"] | None,
        typer.Option(help="What the outputs hold, if their shapes do not tell."),
    ] = None,
    labels: LabelsOption = None,
    min_score: Annotated[float, typer.Option(min=0, max=1, help="Leave out the less sure.")] = 0.35,
    max_overlap: Annotated[
        float, typer.Option(min=0, max=1, help="Of boxes that overlap by more, keep the best.")
    ] = 0.45,
    capacity: Annotated[int, typer.Option(min=1, help="The most objects in an image.")] = 100,
    size: SizeOption = None,
    mean: MeanOption = None,
    std: StdOption = None,
    bgr: BgrOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Find objects in photos or videos with an SSD or a YOLO, and draw their boxes."""
    from clarinet.models import ObjectDetector
    from clarinet.tools import reports

    output = output or _usual_output(sources)
    jobs = _with_targets(sources, output, draw)
    options |= {"min_score": min_score, "max_overlap": max_overlap, "capacity": capacity}
    options |= {"size": size_in(size), "mean": mean, "std": std, "bgr": bgr}
    results: list[dict[str, Any]] = []
    failed: dict[str, str] = {}
    with progress():
        detector = ObjectDetector(model, head=head, labels=labels, **options)
        errors.print(f"Taking {detector.description}", soft_wrap=True)
        for path, target in counting(jobs, "Photos", len(jobs)) if jobs[1:] else jobs:
            try:
                look = _in_video if _is_video(path) else _in_photo
                for place, found in look(detector, path, target):
                    if as_json:
                        detections = [x._asdict() for x in found]
                        results.append({"file": str(path), **place, "detections": detections})
                    else:
                        _print(path, place, found)
            except InputError as error:
                report("error", failed.setdefault(str(path), str(error)))

    device = detector.session.device.name
    wrote = str(jobs[0][1] if len(jobs) == 1 else output) if draw and jobs[len(failed) :] else None
    if as_json:
        summary = {"device": device, "head": detector.head, "output": wrote}
        print(reports.as_json({**summary, "results": results, "failed": failed}))
    elif jobs[len(failed) :]:
        drawn = f"; drew {reports.printable(wrote)}" if wrote else ""
        out.print(f"Ran on {device}{drawn}", style="dim", soft_wrap=True)
    raise typer.Exit(bool(failed))


def _usual_output(sources: Sequence[Path]) -> Path:
    first, *others = sources
    if others:
        return Path("boxes")
    if first.is_dir():
        return Path(f"{first.resolve().name}-boxes")
    return Path(f"{first.stem}-boxes{_suffix_for(first)}")


def _with_targets(
    sources: Sequence[Path], output: Path, draws: bool
) -> list[tuple[Path, Path | None]]:
    """Each file, and where its drawing goes. Mistakes are found here, before any build."""
    from PIL import Image

    from clarinet.models.video import WRITTEN_SUFFIXES, check_pyav

    for source in sources:
        if not source.exists():
            raise InputError(f"cannot read {source}: there is no such file or folder")
        if _is_video(source):
            check_pyav()
    files = photos_in(sources, excluded=output)
    if not draws:
        return [(path, None) for path, _ in files]

    path, suffix = files[0][0], output.suffix.lower()
    if len(sources) == 1 and path == sources[0] and suffix and not output.is_dir():
        is_image = Image.registered_extensions().get(suffix) in Image.SAVE
        if not (suffix in WRITTEN_SUFFIXES if _is_video(path) else is_image):
            raise InputError(f"cannot draw {path} as {output}; end its name in {_suffix_for(path)}")
        targets = [output]
    elif output.is_file():
        raise InputError(f"these drawings need a folder, and {output} is a file")
    else:
        names = (x if x.suffix == _suffix_for(x) else f"{x}{_suffix_for(x)}" for _, x in files)
        targets = [output / name for name in names]

    taken = {path.resolve(): str(path) for path, _ in files}
    for (path, _), target in zip(files, targets, strict=True):
        if other := taken.get(target.resolve()):
            raise InputError(
                f"the drawing of {path} would replace {other}; choose another --output"
            )
        taken[target.resolve()] = f"that of {path}"
    return [(path, target) for (path, _), target in zip(files, targets, strict=True)]


def _is_video(path: Path) -> bool:
    from clarinet.models.video import SUFFIXES

    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def _suffix_for(path: Path) -> str:
    if path.suffix.lower() in _KEPT_SUFFIXES:
        return path.suffix
    return ".mp4" if _is_video(path) else ".jpg"


def _in_photo(
    detector: "ObjectDetector", path: Path, target: Path | None
) -> Iterator[tuple[dict[str, Any], list["Detection"]]]:
    from PIL import Image

    from clarinet.models.images import as_array
    from clarinet.tools.files import write_file

    yield {}, (found := detector.detect(rgb := as_array(path)))
    if target:
        file, format = io.BytesIO(), Image.registered_extensions()[target.suffix.lower()]
        try:
            _drawn(rgb, found).save(file, format, quality=90)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot write {target}: {error}") from None
        write_file(target, file.getvalue())


def _in_video(
    detector: "ObjectDetector", path: Path, target: Path | None
) -> Iterator[tuple[dict[str, Any], list["Detection"]]]:
    from clarinet.models.video import Video, VideoWriter

    with (
        Video(path) as video,
        VideoWriter(target, video.rate) if target else contextlib.nullcontext() as writer,
    ):
        for number, (seconds, rgb) in enumerate(counting(video, "Frames", video.length)):
            yield {"frame": number, "seconds": seconds}, (found := detector.detect(rgb))
            if writer:
                writer.write(seconds, _drawn(rgb, found))


def _drawn(rgb: "Array", found: Sequence["Detection"]) -> "Image":
    from clarinet.models import draw_boxes

    return draw_boxes(rgb, *([getattr(x, key) for x in found] for key in ("box", "label", "score")))


def _print(path: Path, place: dict[str, Any], found: Sequence["Detection"]) -> None:
    from clarinet.tools.reports import printable

    when = ", frame {frame} at {seconds:.2f} s".format(**place) if place else ""
    lines = [printable(f"{path}{when}")]
    width = max((len(printable(x.label)) for x in found), default=0)
    for label, score, box, _ in found:
        edges = "left {:.0f}, top {:.0f}, right {:.0f}, bottom {:.0f}".format(*box)
        lines.append(f"  {score:6.1%}  {printable(label):{width}}  {edges}")
    print("\n".join(lines if found else [*lines, "  nothing found"]))
