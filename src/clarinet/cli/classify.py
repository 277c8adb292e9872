"""`clarinet classify`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from clarinet import hub
from clarinet.cli.options import DeviceOption
from clarinet.cli.terminal import out, progress, report
from clarinet.errors import InputError, ModelError


def classify(
    photos: Annotated[list[Path], typer.Argument(metavar="PHOTO...", help="Image files.")],
    model: Annotated[
        str, typer.Option(help="A ResNet on Hugging Face, or a folder with its files.")
    ] = "microsoft/resnet-50",
    top: Annotated[int, typer.Option(min=1, help="How many classes to print.")] = 5,
    device: DeviceOption = "auto",
) -> None:
    """Name what photos show, with a trained ResNet-50."""
    from clarinet.models import ImageClassifier
    from clarinet.models.images import read_image

    classifier, failed = None, False
    for photo in photos:
        try:
            image = read_image(photo)  # First, so that a mistyped name costs no download.
        except InputError as error:
            report("error", error)
            failed = True
            continue
        try:
            with progress():
                classifier = classifier or ImageClassifier(model, device=device)
        except hub.OfflineError as error:
            raise ModelError(
                f"{error}. To work offline, put the model's config.json, preprocessor_config.json "
                "and model.safetensors in a folder and pass --model FOLDER"
            ) from None

        start = time.perf_counter()
        predictions = classifier.classify(image, top=top)
        elapsed = time.perf_counter() - start
        out.print(str(photo), style="bold", soft_wrap=True)
        for label, probability in predictions:
            out.print(f"  {probability:6.1%}  {label}", soft_wrap=True)
        out.print(f"  {elapsed * 1e3:.1f} ms on {classifier.session.device.name}", style="dim")
    if failed:
        raise typer.Exit(1)
