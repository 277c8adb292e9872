"""The stored executables of one model, for one device and one set of options."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from clarinet.ir.types import Array, Quantization
from clarinet.opencl import KernelRefusedError
from clarinet.runtime.executable import Executable, Weights
from clarinet.runtime.executors import OpenCLExecutor
from clarinet.runtime.guards import GuardedGraph, Stage, bind_known
from clarinet.runtime.loaded import LoadedExecutable
from clarinet.runtime.tuning import Result
from clarinet.serialization import NotDataError
from clarinet.session.interface import ALL_OUTPUTS, Interface, Outputs
from clarinet.session.signatures import Signature
from clarinet.session.store.files import MissingError, encoded, has_room_for, key_of
from clarinet.session.store.models import StoredModel
from clarinet.symbolic import Formulas

logger = logging.getLogger(__name__)


class _Conditions(NamedTuple):
    """A file's first line, which is all that has to be read of one that does not fit."""

    stages: tuple[tuple[int, Formulas], ...]
    findings: dict[str, str]
    """Of the device's probes."""


class _Content(NamedTuple):
    executable: Executable
    outputs: dict[str, Quantization | None]
    variables: tuple[int, ...]
    nodes: dict[str, str]


class ExecutableStore:
    """`<group>/<guards>.json` is an executable, and its group is the key of all that made it.

    `weights/<key>.bin` is a packed weight, which executables share.
    """

    def __init__(self, model: StoredModel, executor: OpenCLExecutor, options: object) -> None:
        """`options` has those that affect compiling."""
        self._model, self._files, self._executor = model, model.files, executor
        self._key = key_of(model.key, options, executor.identity)

    def find(
        self, signature: Signature, sizes: list[int], wanted: Outputs
    ) -> tuple[LoadedExecutable, Interface] | None:
        """One whose guards admit these sizes, on the device."""
        if not self._executor.compiles_as_new:
            return None
        group = self._group(signature, self._executor.tuning.results, wanted)
        for name in self._files.names_in(group):
            with contextlib.suppress(MissingError, KernelRefusedError):
                if self._admits(self._files.record(name, _Conditions), sizes):
                    return self._loaded(name)
        return None

    def compile(
        self, signature: Signature, traced: GuardedGraph, interface: Interface, wanted: Outputs
    ) -> LoadedExecutable:
        """As the executor does. The result is stored if another process would make the same."""
        executor = self._executor
        executable, weights = executor.build(traced)
        sizes = executable.weight_sizes
        if (
            not executor.compiles_as_new
            or executor.policy.has_warned
            or not has_room_for(sum(sizes.values()))
            or not self._model.is_as_keyed
        ):
            return executor.load(executable, weights)
        try:
            file = self._file(signature, executable, interface, executor.tuning.results, wanted)
        except NotDataError as reason:
            logger.debug("An executable is not stored, because %s", reason)
            return executor.load(executable, weights)

        # Each weight is stored on its way to the device, so that only one is in memory at a time.
        keeper = _WeightKeeper(self, weights, sizes)
        loaded = executor.load(executable, keeper)
        with _unless_unwritable():
            if keeper.has_kept_all():
                self._model.keep_header()
                self._files.write(*file)
        return loaded

    def exported(
        self,
        signature: Signature,
        executable: Executable,
        interface: Interface,
        results: Mapping[str, Result],
    ) -> dict[str, bytes]:
        """The files for a cache that has only these tuning results, or none if it is not stored."""
        try:
            name, _ = self._file(signature, executable, interface, self._executor.tuning.results)
            self._files.record(name, _Conditions)
            files = dict(
                [self._model.header_file(), self._file(signature, executable, interface, results)]
            )
            for key, nbytes in executable.weight_sizes.items():
                self.read_weight(key, nbytes)  # It checks the file.
                name = self._weight_name(key)
                files[name] = self._files.content(name)
        except (NotDataError, MissingError, OSError):
            return {}
        return files

    def read_weight(self, key: str, nbytes: int) -> Array:
        return self._files.array(self._weight_name(key), nbytes)

    def has_weight(self, key: str, nbytes: int) -> bool:
        return self._files.has_array(self._weight_name(key), nbytes)

    def write_weight(self, key: str, content: Array) -> None:
        self._files.write_array(self._weight_name(key), content)

    def _weight_name(self, key: str) -> str:
        return f"weights/{key_of(self._key, key)}.bin"

    def _group(self, signature: Signature, results: Mapping[str, Result], wanted: Outputs) -> str:
        tuning = [
            (key, x.get("unit"), x["level"], sorted(x["decisions"].items()))
            for key, x in sorted(results.items())
        ]
        inputs = [(x.name, x.dtype.str, x.rank) for x in signature]
        return key_of(self._key, inputs, tuning, sorted(wanted))

    def _file(
        self,
        signature: Signature,
        executable: Executable,
        interface: Interface,
        results: Mapping[str, Result],
        wanted: Outputs = ALL_OUTPUTS,
    ) -> tuple[str, bytes]:
        known = self._model.variables
        if not set(known).issuperset(interface.variables):
            raise NotDataError("only tracing makes one of its variables")
        variables = tuple(map(known.index, interface.variables))
        stages = tuple(
            (x.known_sizes, x.formulas._replace(results=())) for x in executable.segments
        )
        name = f"{self._group(signature, results, wanted)}/{key_of(stages)}.json"
        conditions = _Conditions(stages, self._executor.hardware.findings)
        content = _Content(executable, interface.outputs, variables, interface.nodes)
        self._model.header_file()  # It has to be data too.
        return name, encoded(name, conditions, content)

    def _admits(self, conditions: _Conditions, sizes: list[int]) -> bool:
        fits = bind_known([Stage(*x) for x in conditions.stages], sizes) is not None
        return fits and self._executor.hardware.confirms(conditions.findings)

    def _loaded(self, name: str) -> tuple[LoadedExecutable, Interface]:
        executable, outputs, variables, nodes = self._files.record(name, _Content, line=1)
        if not self._executor.resources.overflows.adopt(executable.overflow_flags):
            raise MissingError(name)
        self._files.mark_used(name)
        sizes = executable.weight_sizes
        loaded = self._executor.load(executable, lambda key: self.read_weight(key, sizes[key]))
        with _unless_unwritable():
            self._model.keep_header()
        return loaded, Interface(outputs, [self._model.variables[i] for i in variables], nodes)


class _WeightKeeper:
    """Gives a weight from the store, or else computes it and stores it."""

    def __init__(self, store: ExecutableStore, compute: Weights, sizes: Mapping[str, int]) -> None:
        self._store, self._compute, self._sizes = store, compute, sizes
        self._lacking, self._can_write = set(sizes), True

    def __call__(self, key: str) -> Array:
        try:
            content = self._store.read_weight(key, self._sizes[key])
        except MissingError:
            content = self._compute(key)
            if self._can_write:
                self._can_write = False
                with _unless_unwritable():
                    self._store.write_weight(key, content)
                    self._can_write = True
        self._lacking.discard(key)
        return content

    def has_kept_all(self) -> bool:
        """It sees to those that were on the device already."""
        while self._lacking and self._can_write:
            key = self._lacking.pop()
            if not self._store.has_weight(key, self._sizes[key]):
                self(key)
        return self._can_write


@contextlib.contextmanager
def _unless_unwritable() -> Iterator[None]:
    """The kernel cache warns of a folder that cannot be written, and once is enough."""
    try:
        yield
    except OSError as error:
        logger.debug("Cannot store an executable: %s", error)
