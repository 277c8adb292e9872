"""`Interpreter`, on Clarinet or, for a model that stays there, on the real engine."""

import enum
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from clarinet.compat import imports, routing
from clarinet.compat.litert.delegates import real_delegates, session_keywords
from clarinet.compat.litert.details import ModelFile
from clarinet.compat.litert.subgraph import Subgraph
from clarinet.compat.runner import Runner
from clarinet.errors import Error, ModelError, UnsupportedError
from clarinet.ir.types import Array

F = TypeVar("F", bound=Callable[..., Any])
Details = dict[str, Any]


class OpResolverType(enum.Enum):
    """It has no effect: the results are always those of the reference kernels."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def _or_on_the_real_engine(method: F) -> F:
    """Where shapes vary, only allocating or invoking finds what Clarinet lacks."""

    @functools.wraps(method)
    def call(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if (model := self._clarinet).real is None:
            try:
                return method(self, *arguments, **keywords)
            except Error as error:
                failure = error

        def on(real: Any) -> Any:
            return getattr(self._counterpart(real), method.__name__)(*arguments, **keywords)

        return model.leave(failure, on) if model.real is None else on(model.real)

    return cast(F, call)


class _Model:
    """What an interpreter and its signatures' runners share."""

    def __init__(self, source: str | bytes, delegates: Sequence[Any], settings: Details) -> None:
        self._delegates, self._settings = delegates, settings
        self._options = routing.options_for(session_keywords(delegates))
        self._subgraphs: dict[int, Subgraph] = {}
        self.real: Any = None
        self._route = routing.Route("litert", source, imports.real_litert)

        def open_real(real: Mapping[str, Any]) -> None:
            self.real = self._real_interpreter(real, source)

        try:
            self._route.open(lambda: self._open(source), open_real)
        except Error as error:
            raise ValueError(str(error)) from error

    def subgraph(self, index: int) -> Subgraph:
        if index not in self._subgraphs:
            signatures = self.file.signatures
            key = next((k for k, x in signatures.items() if x.subgraph == index), None)
            if key is None:
                raise ValueError(f"subgraph {index} has no signature, so its tensors are not kept")
            runner = Runner(self.file.content, self._options | {"signature": key})
            self._subgraphs[index] = Subgraph(self.file.graphs[index], runner, signatures[key])
        return self._subgraphs[index]

    def leave(self, failure: Error, call: Callable[[Any], Any]) -> Any:
        def repeat(real: Mapping[str, Any]) -> Any:
            interpreter = self._real_interpreter(real, self.file.content)
            self.main.replay_on(interpreter)
            result = call(interpreter)
            self.real = interpreter
            return result

        try:
            return self._route.leave(failure, repeat)
        except Error as error:
            raise RuntimeError(str(error)) from error

    def _open(self, source: str | bytes) -> str:
        runner = Runner(source, self._options)
        device, content = runner.device_name(), runner.source()
        if not isinstance(content, bytes) or content[4:8] != b"TFL3":
            raise ModelError("the model is not a TFLite file")
        self.file = file = ModelFile(content)
        if (
            len({x.subgraph for x in file.signatures.values()}) > 1
            and file.uses_resource_variables()
        ):
            raise UnsupportedError("signatures cannot share resource variables")
        preserves_all = self._settings.get("experimental_preserve_all_tensors", False)
        self.main = Subgraph(file.graphs[0], runner, preserves_all=preserves_all)
        self._subgraphs[0] = self.main
        return device

    def _real_interpreter(self, real: Mapping[str, Any], source: str | bytes) -> Any:
        settings: Details = self._settings | {
            "model_content" if isinstance(source, bytes) else "model_path": source
        }
        if resolver := settings.get("experimental_op_resolver_type"):
            settings["experimental_op_resolver_type"] = real["OpResolverType"][resolver.name]
        delegates = real_delegates(self._delegates, real)
        return real["Interpreter"](experimental_delegates=delegates, **settings)


class Interpreter:
    """Runs on the best OpenCL device, whichever delegates are given. Indices are the file's own."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Any] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        **experimental: Any,
    ) -> None:
        if model_path and model_content:
            raise ValueError("Can't both provide `model_path` and `model_content`")
        if not model_path and not model_content:
            raise ValueError("`model_path` or `model_content` must be specified.")
        if unknown := [x for x in experimental if not x.startswith("experimental_")]:
            raise TypeError(f"Interpreter got an unexpected keyword argument {unknown[0]!r}")
        settings = experimental | {
            "num_threads": num_threads,
            "experimental_op_resolver_type": experimental_op_resolver_type,
            "experimental_preserve_all_tensors": experimental_preserve_all_tensors,
        }
        source = os.fspath(model_path) if model_path else bytes(model_content or b"")
        self._clarinet = _Model(source, list(experimental_delegates or ()), settings)

    @_or_on_the_real_engine
    def allocate_tensors(self) -> None:
        self._clarinet.main.allocate()

    @_or_on_the_real_engine
    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int], strict: bool = False
    ) -> None:
        self._clarinet.main.resize(input_index, tuple(map(int, tensor_size)), strict=strict)

    @_or_on_the_real_engine
    def set_tensor(self, tensor_index: int, value: Any) -> None:
        self._clarinet.main.set(tensor_index, value)

    @_or_on_the_real_engine
    def invoke(self) -> None:
        self._clarinet.main.invoke()

    @_or_on_the_real_engine
    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        return self._clarinet.subgraph(subgraph_index).view(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """The function gives the tensor's own memory, so writing to that sets an input."""
        model = self._clarinet

        def view() -> Array:
            real = model.real
            return real.tensor(tensor_index)() if real else model.main.view(tensor_index)[...]

        return view

    @_or_on_the_real_engine
    def reset_all_variables(self) -> None:
        self._clarinet.main.reset_variables()

    @_or_on_the_real_engine
    def get_input_details(self) -> list[Details]:
        main = self._clarinet.main
        return list(map(main.details, main.file.inputs))

    @_or_on_the_real_engine
    def get_output_details(self) -> list[Details]:
        main = self._clarinet.main
        return list(map(main.details, main.file.outputs))

    @_or_on_the_real_engine
    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        graphs = self._clarinet.file.graphs
        if not 0 <= subgraph_index < len(graphs):
            raise ValueError(f"there is no subgraph {subgraph_index}; the model has {len(graphs)}")
        if subgraph_index == 0:
            return self._clarinet.main.all_details()
        graph = graphs[subgraph_index]
        return [graph.details(i, graph.shape(i)) for i in range(graph.tensor_count)]

    @_or_on_the_real_engine
    def num_subgraphs(self) -> int:
        return len(self._clarinet.file.graphs)

    @_or_on_the_real_engine
    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        signatures = self._clarinet.file.signatures.items()
        return {k: {"inputs": list(x.inputs), "outputs": list(x.outputs)} for k, x in signatures}

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        keys = list(self.get_signature_list())
        if signature_key is None and len(keys) != 1:
            raise ValueError(f"signature_key is None, but the model has {len(keys)} signatures")
        return SignatureRunner(self, keys[0] if signature_key is None else signature_key)

    # Private in LiteRT, but its debugger and pycoral call them.

    @_or_on_the_real_engine
    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        signatures = self._clarinet.file.signatures.items()
        return {k: {"inputs": dict(x.inputs), "outputs": dict(x.outputs)} for k, x in signatures}

    @_or_on_the_real_engine
    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> Details:
        return self._clarinet.subgraph(subgraph_index).details(int(tensor_index))

    @_or_on_the_real_engine
    def _get_ops_details(self) -> list[Details]:
        raise UnsupportedError("the program asks for LiteRT's own list of operators")

    @_or_on_the_real_engine
    def _native_handle(self) -> int:
        raise UnsupportedError("the program asks for LiteRT's native interpreter")

    def _counterpart(self, real: Any) -> Any:
        return real


class SignatureRunner:
    def __init__(self, interpreter: Interpreter, signature_key: str) -> None:
        if signature_key not in interpreter.get_signature_list():
            raise ValueError(f'Invalid signature_key provided: "{signature_key}".')
        self._clarinet, self._key = interpreter._clarinet, signature_key

    @_or_on_the_real_engine
    def __call__(self, /, **inputs: Any) -> dict[str, Array]:
        """Inputs are resized as their values need."""
        signature = self._clarinet.file.signatures[self._key]
        if inputs.keys() != signature.inputs.keys():
            raise ValueError(f"the signature takes {list(signature.inputs)}, not {list(inputs)}")
        subgraph = self._clarinet.subgraph(signature.subgraph)
        for name, index in signature.inputs.items():
            subgraph.resize(index, tuple(np.shape(inputs[name])), strict=False)
        subgraph.allocate()
        for name, index in signature.inputs.items():
            subgraph.set(index, inputs[name])
        subgraph.invoke()
        return {name: subgraph.view(index).copy() for name, index in signature.outputs.items()}

    @_or_on_the_real_engine
    def get_input_details(self) -> dict[str, Details]:
        number, inputs, _ = self._clarinet.file.signatures[self._key]
        return {name: self._clarinet.subgraph(number).details(i) for name, i in inputs.items()}

    @_or_on_the_real_engine
    def get_output_details(self) -> dict[str, Details]:
        number, _, outputs = self._clarinet.file.signatures[self._key]
        return {name: self._clarinet.subgraph(number).details(i) for name, i in outputs.items()}

    def _counterpart(self, real: Any) -> Any:
        return real.get_signature_runner(self._key)
