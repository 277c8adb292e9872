"""What TFLite's metadata says of a model's first input and of its outputs.

It is a flatbuffer within the model's. The files that it names are in a zip archive at the end.
"""

import io
import zipfile
import zlib
from typing import NamedTuple

import tflite

from clarinet.frontends.damage import DamageError
from clarinet.frontends.tflite.flatbuffer import Table, Unnamed, check_indices, flexbuffer_map

# Positions in metadata_schema.fbs, of which the `tflite` package has no classes.
_SUBGRAPHS = 3
_INPUTS, _OUTPUTS = 2, 3
_NAME, _PROCESS_UNITS, _FILES = 0, 4, 6
_OPTIONS_TYPE, _OPTIONS, _NORMALIZATION = 0, 1, 1
_MEAN, _STD = 0, 1
_FILE_TYPE, _LABELS = 2, (2, 3)
_LARGEST_FILE = 16 << 20
_POST_PROCESSING = "TFLite_Detection_PostProcess"


class Metadata(NamedTuple):
    mean: list[float] | None = None
    std: list[float] | None = None
    labels: bytes | None = None
    output_names: tuple[str, ...] = ()


def read_metadata(content: bytes) -> Metadata:
    """Raises `DamageError`, after which the model itself may still be sound."""
    model = Table.root(tflite.Model, content)
    entries = [x["Buffer"] for x in model.tables("Metadata") if x.text("Name") == "TFLITE_METADATA"]
    check_indices(entries, len(buffers := model.tables("Buffers")))
    if not entries:
        return Metadata()
    root = Table.root(Unnamed, buffers[entries[0]].array("Data").tobytes())
    inputs, outputs = (
        [x for graph in root.tables_slot(_SUBGRAPHS)[:1] for x in graph.tables_slot(slot)]
        for slot in (_INPUTS, _OUTPUTS)
    )
    mean = std = None
    for unit in (x for first in inputs[:1] for x in first.tables_slot(_PROCESS_UNITS)):
        if unit.byte_slot(_OPTIONS_TYPE) == _NORMALIZATION and (given := unit.table_slot(_OPTIONS)):
            mean, std = (given.float_vector_slot(slot) or None for slot in (_MEAN, _STD))
    files = (x for output in outputs for x in output.tables_slot(_FILES))
    name = next((x.text_slot(_NAME) for x in files if x.byte_slot(_FILE_TYPE) in _LABELS), None)
    labels = packed_file(content, name) if name else None
    return Metadata(mean, std, labels, tuple(x.text_slot(_NAME) for x in outputs))


def detected_classes(content: bytes) -> int:
    """How many the post-processing of an SSD has, without the background, or else 0."""
    model = Table.root(tflite.Model, content)
    codes = [x.text("CustomCode") for x in model.tables("OperatorCodes")]
    if _POST_PROCESSING in codes:
        for operator in reversed(model.tables("Subgraphs")[0].tables("Operators")):
            is_it = operator["OpcodeIndex"] == codes.index(_POST_PROCESSING)
            if is_it and (options := operator.array("CustomOptions").tobytes()):
                return int(flexbuffer_map(options).get("num_classes", 0))
    return 0


def packed_file(content: bytes, name: str) -> bytes | None:
    if not zipfile.is_zipfile(file := io.BytesIO(content)):
        return None
    try:
        with zipfile.ZipFile(file) as archive, archive.open(name) as member:
            return member.read(_LARGEST_FILE)
    except KeyError:
        return None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        raise DamageError from None
