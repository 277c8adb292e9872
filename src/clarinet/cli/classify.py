"""`clarinet classify`"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clarinet import hub
from clarinet.cli.options import DeviceOption
from clarinet.cli.terminal import out, progress, report
from clarinet.errors import InputError, ModelError

if TYPE_CHECKING:
    from clarinet.models import ImageClassifier


def classify(
    photos: Annotated[list[Path], typer.Argument(metavar="PHOTO...", help="Image files.")],
    model: Annotated[
        str, typer.Option(help="A ResNet on Hugging Face, as owner/name[@revision], or a folder.")
    ] = "microsoft/resnet-50",
    top: Annotated[int, typer.Option(min=1, help="How many classes to print.")] = 5,
    device: DeviceOption = "auto",
) -> None:
    """Name what photos show, with a trained ResNet-50."""
    from clarinet.models.classifier import read_for
    from clarinet.models.images import open_image
    from clarinet.tools.reports import printable

    classifier, failed = None, False
    for photo in photos:
        try:
            if classifier is None:
                open_image(photo)  # First, so that a mistyped name costs no download.
                classifier = _load(model, device)
            with progress():
                image = read_for(classifier, photo)
            start = time.perf_counter()
            predictions = classifier.classify(image, top=top)
        except InputError as error:
            report("error", error)
            failed = True
            continue
        elapsed = time.perf_counter() - start
        out.print(printable(str(photo)), style="bold", soft_wrap=True)
        for label, probability in predictions:
            out.print(f"  {probability:6.1%}  {printable(label)}", soft_wrap=True)
        out.print(f"  {elapsed * 1e3:.1f} ms on {classifier.session.device.name}", style="dim")
    if failed:
        raise typer.Exit(1)


def _load(model: str, device: str) -> "ImageClassifier":
    from clarinet.models import ImageClassifier

    try:
        with progress():
            return ImageClassifier(model, device=device)
    except hub.OfflineError as error:
        raise ModelError(
            f"{error}. To work offline, put the model's config.json, preprocessor_config.json "
            "and model.safetensors in a folder and pass --model FOLDER"
        ) from None
