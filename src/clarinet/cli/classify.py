"""`clarinet classify`"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clarinet import hub
from clarinet.cli.options import DeviceOption, JsonOption
from clarinet.cli.photos import (
    BgrOption,
    LabelsOption,
    MeanOption,
    SizeOption,
    StdOption,
    photos_in,
    size_in,
)
from clarinet.cli.terminal import errors, out, progress, report
from clarinet.errors import InputError, ModelError

if TYPE_CHECKING:
    from clarinet.models import ImageClassifier


def classify(
    photos: Annotated[list[Path], typer.Argument(metavar="PHOTO...", help="Images or folders.")],
    model: Annotated[
        str,
        typer.Option(
            help="A model's file; or a ResNet on Hugging Face, as owner/name[@revision], "
            "or in a folder."
        ),
    ] = "microsoft/resnet-50",
    top: Annotated[int, typer.Option(min=1, help="How many classes to print.")] = 5,
    labels: LabelsOption = None,
    size: SizeOption = None,
    mean: MeanOption = None,
    std: StdOption = None,
    bgr: BgrOption = None,
    as_json: JsonOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Name what photos show, with a trained ResNet-50 or a classifier of your own."""
    from clarinet.models.classifier import MODEL_SUFFIXES, read_for
    from clarinet.models.images import open_image
    from clarinet.tools import reports

    if photos[0].suffix.lower() in MODEL_SUFFIXES:
        raise InputError(f"{photos[0]} is a model; give it as --model {photos[0]}")
    options = {"labels": labels, "size": size_in(size), "mean": mean, "std": std, "bgr": bgr}
    classifier, results = None, []
    failed: dict[str, str] = {}
    for photo, _ in photos_in(photos):
        try:
            if classifier is None:
                open_image(photo)  # First, so that a mistyped name costs no download.
        except InputError as error:
            report("error", failed.setdefault(str(photo), str(error)))
            continue
        classifier = classifier or _load(model, options | {"device": device})
        try:
            with progress():
                rgb = read_for(classifier, photo)
                start = time.perf_counter()
                predictions = classifier.classify(rgb, top=top)
                elapsed = time.perf_counter() - start
        except InputError as error:
            report("error", failed.setdefault(str(photo), str(error)))
            continue
        if as_json:
            results.append({"file": str(photo), "predictions": [x._asdict() for x in predictions]})
            continue
        out.print(reports.printable(str(photo)), style="bold", soft_wrap=True)
        for label, probability in predictions:
            out.print(f"  {probability:6.1%}  {reports.printable(label)}", soft_wrap=True)
        out.print(f"  {elapsed * 1e3:.1f} ms on {classifier.session.device.name}", style="dim")
    if as_json:
        name = classifier.session.device.name if classifier else None
        print(reports.as_json({"device": name, "results": results, "failed": failed}))
    if failed:
        raise typer.Exit(1)


def _load(model: str, options: dict[str, Any]) -> "ImageClassifier":
    from clarinet.models.classifier import ImageClassifier, names_a_file

    try:
        with progress():
            classifier = ImageClassifier(model, **options)
    except hub.OfflineError as error:
        if names_a_file(model):
            raise
        raise ModelError(
            f"{error}. To work offline, put the model's config.json, preprocessor_config.json "
            "and model.safetensors in a folder and pass --model FOLDER"
        ) from None
    if names_a_file(model):
        errors.print(f"Taking {classifier.description}", soft_wrap=True)
    return classifier
