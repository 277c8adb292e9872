"""What a file is, by its first bytes, above all for the message when Clarinet cannot read it."""

import re
from typing import Literal, NamedTuple, TypeAlias

SIGNATURE_BYTES = 512

Content: TypeAlias = Literal["model", "image", "weights", "arrays", "text"]


class _FileType(NamedTuple):
    content: Content | None
    """None for what may wrap or stand in for anything."""
    signature: bytes
    """A regular expression, which no ONNX model's start matches."""
    name: str
    advice: str = ""
    """For someone who wanted its kind of content."""


_WANTED: dict[Content, str] = {
    "model": "an ONNX or TFLite model; give an .onnx, .tflite or .armnn file as the model",
    "weights": "a safetensors file",
    "image": "an image",
    "arrays": "a NumPy file",
}

# Parts of signatures: what may precede a text and an XML root, a zip archive up to the name of its
# first member, an ISO media file up to its brand, and a protobuf's number.
_TEXT = rb"(\xef\xbb\xbf)?\s*"
_PROLOG = _TEXT + rb"(<[?!][^>]*>\s*)*"
_ZIP = rb"PK\x03\x04.{26}"
_MEDIA = rb"\0\0..ftyp"
_VARINT = rb"[\x80-\xff]{0,9}[\0-\x7f]"
_SAFETENSORS = rb'.{4}\0{4}\{\s*"'

# Arm NN's serializer leaves the identifier out. Its root table has three or four offsets, and comes
# right after its vtable, or first of all if it shares the vtable of a later one.
_ARMNN = (
    rb".{4}ARMN"
    rb"|[\x10-\x18]\0\0\0(\0\0){0,4}[\x0a\x0c]\0.\0\x04\0\x08\0\x0c\0"
    rb"|(\x04\0{3}|\x08\0{7})...[\x80-\xff]"
)

_UNPACK = "unpack it, and open the file that is in it"
_ORIGINAL = "use the model that it was converted from, as ONNX or TFLite"
_TO_BINARY = "convert it to the binary form with onnx.save(onnx.load(path, format={!r}), 'x.onnx')"
_FROM_TORCH = "load it in PyTorch, and export the network with torch.onnx.export"
_FROM_TENSORFLOW = "convert it with tf.lite.TFLiteConverter or tf2onnx"
_CONVERT = "Pillow cannot read it, so convert it to JPEG or PNG"
_DAMAGED = "it is cut short or damaged"
_NO_NUMBERS = "it is damaged, or does not hold numbers"

# The more specific come first.
_FILE_TYPES = [
    _FileType(
        None, rb"version https://git-lfs", "a Git LFS pointer", "fetch the file with `git lfs pull`"
    ),
    # Models in other forms.
    _FileType(
        "model",
        _TEXT + rb"(#[^\n]*\n\s*)*<\s*(ir_version|opset_import|producer_name)\s*:",
        "an ONNX model in its textual syntax",
        _TO_BINARY.format("onnxtxt"),
    ),
    _FileType(
        "model",
        _TEXT + rb"(#[^\n]*\n\s*)*ir_version\s*:",
        "an ONNX model in protobuf's text format",
        _TO_BINARY.format("textproto"),
    ),
    _FileType(
        "model",
        _TEXT + rb'\{\s*"ir(_v|V)ersion"',
        "an ONNX model as JSON",
        _TO_BINARY.format("json"),
    ),
    _FileType("model", _PROLOG + rb"<net\b", "an OpenVINO model", _ORIGINAL),
    _FileType(
        "model",
        rb".\0\0\0ORTM",
        "a model in ONNX Runtime's own .ort format",
        "use the .onnx file that it was converted from",
    ),
    _FileType("model", rb".\0\0\0ET\d\d", "an ExecuTorch program", _ORIGINAL),
    _FileType("model", rb"LITERTLM", "a LiteRT-LM bundle", _ORIGINAL),
    _FileType("model", rb"[fp]trt", "a TensorRT engine", _ORIGINAL),
    _FileType("model", rb"7767517\s", "an ncnn model", _ORIGINAL),
    _FileType(
        "model", rb"GGUF", "a GGUF file of weights for llama.cpp", "use an ONNX export of the model"
    ),
    _FileType(
        "model",
        _SAFETENSORS,
        "a safetensors file, with weights but no graph",
        "use an ONNX export of the model, or give a ResNet's folder to `clarinet classify`",
    ),
    _FileType("weights", _SAFETENSORS, "a safetensors file", _DAMAGED),
    _FileType(
        "model", rb"\x89HDF\r\n", "an HDF5 file, such as a Keras .h5 model", _FROM_TENSORFLOW
    ),
    _FileType(
        "model",
        _ZIP + rb"(metadata\.json|model\.weights\.h5)",
        "a Keras model in a zip archive",
        _FROM_TENSORFLOW,
    ),
    _FileType(
        "model",
        rb"\x08\x01\x12" + _VARINT + rb"\n" + _VARINT + rb"\x12",
        "a TensorFlow SavedModel",
        _FROM_TENSORFLOW,
    ),
    _FileType(
        "model",
        rb"\n" + _VARINT + rb"\n.[\w./-]+\x12.[A-Z]\w+[\x1a\x22\x2a]",
        "a TensorFlow graph",
        _FROM_TENSORFLOW,
    ),
    _FileType(
        "model", rb"\x08.\x12" + _VARINT + rb"\n" + _VARINT + rb"\n", "a Core ML model", _ORIGINAL
    ),
    _FileType(
        "model",
        _ZIP + rb"[^/\0]+/(data\.pkl|data/|code/|\.data/|\.format_version|version)",
        "a PyTorch file in a zip archive",
        _FROM_TORCH,
    ),
    _FileType(
        "model", rb"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19", "a PyTorch checkpoint", _FROM_TORCH
    ),
    _FileType(
        "model",
        rb"\x80[\x02-\x05]",
        "a Python pickle",
        "export the model to ONNX from the library that made it",
    ),
    _FileType(
        "model",
        rb"\0{1,8}PK\x03\x04|" + _ZIP + rb"[\w./-]+\.tflite",
        "a zip archive of TFLite models, such as a MediaPipe .task bundle",
        "unzip it, and open one of its .tflite files",
    ),
    # Arrays.
    _FileType("arrays", rb"\x93NUMPY", "a NumPy array", _NO_NUMBERS),
    _FileType("arrays", _ZIP + rb"[ -~]+?\.npy", "a zip archive of NumPy arrays", _NO_NUMBERS),
    _FileType(
        "arrays",
        rb"(\x08" + _VARINT + rb")+\x10[\x01-\x1f][\x22\x2a\x3aBJ]",
        "a single ONNX tensor",
        "end its name in .pb",
    ),
    # Images.
    _FileType("image", rb"\xff\xd8\xff", "a JPEG image", _DAMAGED),
    _FileType("image", rb"\x89PNG", "a PNG image", _DAMAGED),
    _FileType("image", rb"GIF8[79]a", "a GIF image", _DAMAGED),
    _FileType("image", rb"BM.{4}\0{4}", "a BMP image", _CONVERT),
    _FileType("image", rb"RIFF.{4}WEBP", "a WebP image", _CONVERT),
    _FileType(
        "image",
        rb"II[*+]\0|MM\0[*+]",
        "a TIFF image or a camera's raw file",
        "Pillow cannot read this kind, so convert it to JPEG or PNG",
    ),
    _FileType("image", _MEDIA + rb"(avi[fs]|mif1.{4,20}avif)", "an AVIF image", _CONVERT),
    _FileType("image", _MEDIA + rb"(he[iv][cxms]|m[is]f1)", "a HEIC image", _CONVERT),
    _FileType("image", _MEDIA + rb"crx |FUJIFILMCCD|IIRO|IIU\0", "a camera's raw file", _CONVERT),
    _FileType("image", rb"\xff\n|\0\0\0\x0cJXL ", "a JPEG XL image", _CONVERT),
    _FileType("image", rb"v/1\x01", "an OpenEXR image", _CONVERT),
    _FileType("image", rb"#\?(RADIANCE|RGBE)", "a Radiance HDR image", _CONVERT),
    _FileType("image", rb"P[Ff]\s+\d+\s+\d", "a PFM image", _CONVERT),
    _FileType("image", rb".{128}DICM\x02\0", "a DICOM image", _CONVERT),
    _FileType("image", _PROLOG + rb"<svg\b", "an SVG drawing", _CONVERT),
    _FileType("image", rb"%PDF-", "a PDF document", _CONVERT),
    _FileType(
        "image",
        _MEDIA + rb"|\x1aE\xdf\xa3|RIFF.{4}AVI ",
        "a video",
        "save its frames as JPEG or PNG",
    ),
    # Archives and texts.
    _FileType(None, rb"PK\x03\x04|PK\x05\x06", "a zip archive", _UNPACK),
    _FileType(None, rb"[^\x08].{256}ustar(\x0000|  \0)", "a tar archive", _UNPACK),
    _FileType(None, rb"\x1f\x8b\x08", "a gzip archive", _UNPACK),
    _FileType(None, rb"BZh\d1AY", "a bzip2 archive", _UNPACK),
    _FileType(None, rb"\xfd7zXZ\0", "an xz archive", _UNPACK),
    _FileType(None, rb"\x28\xb5\x2f\xfd", "a Zstandard archive", _UNPACK),
    _FileType(None, rb"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", _UNPACK),
    _FileType(None, rb"Rar!\x1a\x07", "a RAR archive", _UNPACK),
    _FileType(
        None,
        _PROLOG + rb"(?i:<(!doctype html|html|head|body|meta|script|title)\b)",
        "a web page",
        "download the raw file instead",
    ),
    _FileType("text", _TEXT + rb"<[?!\w]", "an XML file"),
    _FileType("text", _TEXT + rb'\{\s*"', "a JSON file"),
    _FileType("text", rb"[\t\n\r -~]+\Z", "a text file"),
]


def is_armnn(start: bytes) -> bool:
    return re.match(_ARMNN, start, re.DOTALL) is not None


def diagnosis(start: bytes, wanted: Content) -> str | None:
    """What a file with this start is and what to do, to follow its name, if its type is known."""
    start = start[:SIGNATURE_BYTES]
    matches = [x for x in _FILE_TYPES if re.match(x.signature, start, re.DOTALL)]
    if not matches:
        return None
    found = next((x for x in matches if x.content == wanted), matches[0])
    if found.content in (wanted, None):
        return f"is {found.name}; {found.advice}"
    return f"is {found.name}, not {_WANTED[wanted]}"
