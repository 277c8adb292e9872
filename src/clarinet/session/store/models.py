"""Opening a model from its stored header, and parsing it only if it has to be traced."""

import contextlib
import contextvars
import math
import os
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from clarinet.errors import Error
from clarinet.frontends.loading import Loaded, ModelFiles, ModelSource, load_model
from clarinet.frontends.model import Model, NodeInfo, SpecialInfo, TensorInfo, Traced
from clarinet.ir.state import Variable
from clarinet.ir.types import DType
from clarinet.runtime.software import AT_IMPORT, software_digest
from clarinet.session.store.files import Files, MissingError, encoded, key_of

if TYPE_CHECKING:
    from clarinet.ir.tensor import Tensor

# Tests that patch the compiler set this, since no key can tell of a patch.
_SWITCH = "_CLARINET_NO_STORED_EXECUTABLES"

_Infos: TypeAlias = list[TensorInfo | SpecialInfo]


class _Value(NamedTuple):
    shape: tuple[int, ...]
    dtype: DType
    content: bytes | None
    """None if it is random."""

    def variable(self) -> Variable:
        nbytes = math.prod(self.shape) * self.dtype.itemsize
        content = bytearray(os.urandom(nbytes) if self.content is None else self.content)
        initial = np.frombuffer(content, self.dtype).reshape(self.shape)
        return Variable(initial, is_random=self.content is None)


class Header(NamedTuple):
    """What a session tells of a model, and checks its inputs against."""

    siblings: dict[str, str]
    """The digest of each further file."""
    inputs: _Infos
    outputs: _Infos
    optional_inputs: _Infos
    nodes: list[NodeInfo]
    metadata: dict[str, int | str | dict[str, str]]
    variables: list[_Value]


class StoredModel:
    """A model's place in the store."""

    def __init__(self, source: ModelFiles, signature: str | None) -> None:
        self.files, self._source, self._signature = Files(), source, signature
        self._name = f"models/{key_of(AT_IMPORT, source.digest, signature)}.json"
        self._parsed: Model | None = None
        self._parsing = threading.Lock()
        header = self._stored_header()
        self._is_stored = header is not None
        self.model = self._from_header(header) if header else source.parse(signature)
        self.variables = list(self.model.variables)
        """Those that it has before any trace, which executables name by their positions."""
        self._header = header or self._header_of(self.model)
        self.key = key_of(self._name, sorted(self._header.siblings.items()))

    @property
    def is_as_keyed(self) -> bool:
        """Whether no trace has come upon a further file, and Clarinet has not been replaced."""
        has_same_files = self._source.siblings.keys() == self._header.siblings.keys()
        return has_same_files and software_digest() == AT_IMPORT

    def header_file(self) -> tuple[str, bytes]:
        return self._name, encoded(self._name, self._header)

    def keep_header(self) -> None:
        if not self._is_stored:
            self.files.write(*self.header_file())
            self._is_stored = True

    def _stored_header(self) -> Header | None:
        # If a further file is at fault, parsing says so better.
        with contextlib.suppress(MissingError, Error):
            header = self.files.record(self._name, Header)
            if all(self._source.sibling(x).digest() == y for x, y in header.siblings.items()):
                self.files.mark_used(self._name)
                return header
        return None

    def _header_of(self, model: Model) -> Header:
        initial = ((x.initial, x.is_random) for x in model.variables)
        return Header(
            {name: file.digest() for name, file in self._source.siblings.items()},
            model.inputs,
            model.outputs,
            model.optional_inputs,
            list(model.nodes),
            dict(model.metadata),
            [_Value(x.shape, x.dtype, None if drawn else x.tobytes()) for x, drawn in initial],
        )

    def _from_header(self, header: Header) -> Model:
        variables = [x.variable() for x in header.variables]

        def trace_layers(inputs: Mapping[str, "Tensor"]) -> Traced:
            with self._parsing:
                if (parsed := self._parsed) is None:
                    # As if at opening, and not under the precision of the trace that needs it.
                    parsed = contextvars.Context().run(self._source.parse, self._signature)
                    for theirs, ours in zip(parsed.variables, variables, strict=True):
                        theirs.stands_for = ours
                    self._parsed = parsed
            traced = parsed.trace_layers(inputs)
            variables[:] = [x.stands_for or x for x in parsed.variables]  # It may have made more.
            return traced

        return Model(
            trace_layers,
            header.inputs,
            header.outputs,
            header.optional_inputs,
            variables,
            header.nodes,
            header.metadata,
            digests=self._source.digests if header.siblings else None,
        )


def open_model(
    source: ModelSource, signature: str | None, input_names: Sequence[str] | None = None
) -> tuple[Loaded, StoredModel | None]:
    """As `load_model`. What is not all data has no place in the store."""
    is_code = callable(source) or isinstance(source, Model) or input_names is not None
    if is_code or AT_IMPORT is None or os.environ.get(_SWITCH):
        return load_model(source, signature, input_names), None
    files = ModelFiles(source, is_hashed=True)
    stored = StoredModel(files, signature)
    return Loaded(stored.model, files.portable()), None if stored.model.packings else stored
