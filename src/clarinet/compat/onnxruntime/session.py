"""`InferenceSession`, on Clarinet or, for a model that stays there, on the real engine."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from clarinet.compat import imports, routing
from clarinet.compat.onnxruntime import errors
from clarinet.compat.onnxruntime.binding import IOBinding, run_bound
from clarinet.compat.onnxruntime.environment import apply_seed
from clarinet.compat.onnxruntime.metadata import ModelMetadata, NodeArg, described, overrides_of
from clarinet.compat.onnxruntime.options import (
    RunOptions,
    SessionOptions,
    check_has_own_weights,
    real_options,
)
from clarinet.compat.onnxruntime.profiling import Profiler
from clarinet.compat.onnxruntime.providers import (
    CPU,
    OURS,
    ProviderOptions,
    Providers,
    get_available_providers,
    options_by_provider,
    session_keywords,
)
from clarinet.compat.onnxruntime.values import OrtValue, content_of, on_host
from clarinet.compat.runner import Runner
from clarinet.errors import Error, ModelError
from clarinet.frontends.loading import ModelSource
from clarinet.opencl import forks
from clarinet.runtime.arrays import DeviceArray, to_device
from clarinet.session import Session

Names = Sequence[str] | None
Feed = Mapping[str, Any]


class InferenceSession:
    """Runs on the best OpenCL device, whichever providers are named.

    The options of "ClarinetExecutionProvider" are the keywords of `clarinet.Session`.
    """

    # Programs subclass this, so its own attributes are hidden from theirs.

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **kwargs: Any,
    ) -> None:
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        self._model_path = os.fspath(path_or_bytes) if is_path else None  # type: ignore[arg-type]
        self._sess_options = sess_options or SessionOptions()
        self.__asked, self.__keywords = options_by_provider(providers, provider_options), kwargs
        self.__runner: Runner
        self.__real: Any = None
        self.__profiler = None
        if self._sess_options.enable_profiling:
            self.__profiler = Profiler(self._sess_options.profile_file_prefix)
        self.__route = routing.Route("onnxruntime", path_or_bytes, imports.real_onnxruntime)

        def open_real(real: Mapping[str, Any]) -> None:
            self.__real = self.__real_session(real, path_or_bytes)

        try:
            self.__route.open(lambda: self.__open(path_or_bytes), open_real)
        except Error as error:
            raise errors.translated(error, self.__kind_of(error)) from None
        if self._sess_options.optimized_model_filepath and not self.__real:
            self.__save_optimized(path_or_bytes)

    @functools.cached_property
    def session(self) -> Session:
        """Not a plain property, so that a subclass may have an attribute of this name."""
        return self.__runner.session

    def run(
        self, output_names: Names, input_feed: Feed, run_options: RunOptions | None = None
    ) -> list[Any]:
        for value in input_feed.values():
            if type(value) is not np.ndarray and content_of(value) is not value:
                return list(map(on_host, self._run_values(output_names, input_feed, run_options)))
        return self.__run(output_names, input_feed, run_options)

    def run_async(
        self,
        output_names: Names,
        input_feed: Feed,
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback` with the results, `user_data` and any error's message."""

        def deliver(done: Future[list[Any]]) -> None:
            error = done.exception()
            callback([] if error else done.result(), user_data, str(error or ""))

        self.__check_is_complete(input_feed)
        run = functools.partial(InferenceSession.run, self, output_names, dict(input_feed))
        _background(os.getpid()).submit(run, run_options).add_done_callback(deliver)

    def run_with_ort_values(
        self,
        output_names: Names,
        input_dict_ort_values: Feed,
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        results = self._run_values(output_names, input_dict_ort_values, run_options, True)
        return list(map(OrtValue, results))

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if iobinding._session is not self:
            raise errors.invalid("the binding belongs to another session", ValueError)
        run_bound(iobinding, run_options)

    def get_inputs(self) -> list[NodeArg]:
        return self.__described("inputs", "get_inputs")

    def get_outputs(self) -> list[NodeArg]:
        return self.__described("outputs", "get_outputs")

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self.__described("optional_inputs", "get_overridable_initializers")

    def get_modelmeta(self) -> ModelMetadata:
        if self.__real:
            return self.__real.get_modelmeta()  # type: ignore[no-any-return]
        return ModelMetadata(**self.__runner.model.metadata)

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return list(self.__real.get_providers()) if self.__real else get_available_providers()

    def get_provider_options(self) -> dict[str, dict[str, Any]]:
        if self.__real:
            return dict(self.__real.get_provider_options())
        return {OURS: session_keywords(self.__asked), CPU: {}}

    # Private in the real class, but programs read them.
    _providers = property(get_providers)
    _provider_options = property(get_provider_options)
    _inputs_meta = property(get_inputs)
    _outputs_meta = property(get_outputs)
    _model_meta = property(get_modelmeta)

    def set_providers(
        self, providers: Providers = None, provider_options: ProviderOptions = None
    ) -> None:
        before = session_keywords(self.__asked)
        self.__asked = options_by_provider(providers, provider_options)
        if self.__real:
            self.__real.set_providers(self.__real_providers())
        elif session_keywords(self.__asked) != before:
            self.__open(self.__runner.source())
            vars(self).pop("session", None)

    def disable_fallback(self) -> None:
        """That is from one provider to the next. It has no say in where a model runs."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """Writes the profile, and gives its file's name. Without profiling, that is empty."""
        profiler, self.__profiler = self.__profiler, None
        if self.__real:
            return str(self.__real.end_profiling())
        return profiler.write(self.__runner, OURS) if profiler else ""

    def get_profiling_start_time_ns(self) -> int:
        return self.__profiler.start_ns if self.__profiler else 0

    def _run_values(
        self, names: Names, values: Feed, run_options: Any, stays_on_device: bool = False
    ) -> list[Any]:
        """`values` may be OrtValues. The results are arrays on either side."""
        is_local = not self.__real and not forks.has_lost_driver
        device = self.__runner.session.device if is_local else None
        feed = {name: content_of(x) for name, x in values.items()}
        feed = {
            k: x if getattr(x, "device", None) == device else on_host(x) for k, x in feed.items()
        }
        if device and stays_on_device and DeviceArray not in map(type, feed.values()):
            # Results live where any of the inputs does.
            arrays = (k for k, x in feed.items() if isinstance(x, np.ndarray) and x.dtype in _PLAIN)
            if (name := next(arrays, None)) is not None:
                feed[name] = to_device(feed[name], device)
        return self.__run(names, feed, run_options)

    def __run(self, names: Names, feed: Feed, run_options: Any) -> list[Any]:
        if self.__real:
            return _run_on(self.__real, names, feed, run_options)
        if run_options is not None and run_options.terminate:
            raise errors.invalid("Exiting due to terminate flag being set to true.", errors.Fail)
        try:
            if not self.__profiler:
                return self.__runner.run(names, feed)
            with self.__profiler.timing("model_run", feed):
                return self.__runner.run(names, feed)
        except Error as error:
            failure = error
        self.__check_is_complete(feed)
        # ONNX Runtime does not check the shape of an input that is declared a scalar.
        declared = self.__runner.model.inputs
        if any(x.shape == [] and np.shape(feed[x.name]) for x in declared):
            self.__runner = self.__runner.resized({x.name: x.shape or None for x in declared})
            return self.__run(names, feed, run_options)

        # Where shapes vary, only a run finds what Clarinet lacks.
        def repeat(real: Mapping[str, Any]) -> list[Any]:
            session = self.__real_session(real, self.__runner.source())
            results = _run_on(session, names, feed, run_options)
            self.__real = session
            return results

        try:
            return self.__route.leave(failure, repeat)
        except Error as error:
            raise errors.translated(error) from None

    def __open(self, source: ModelSource) -> str:
        check_has_own_weights(self._sess_options)
        profiler = self.__profiler
        with profiler.timing("session_initialization") if profiler else nullcontext():
            runner = Runner(source, routing.options_for(session_keywords(self.__asked)))
            device = runner.device_name()
        apply_seed(runner.model)
        self.__runner, self.__overrides = runner, overrides_of(self._sess_options, runner.source)
        return device

    def __real_session(self, real: Mapping[str, Any], source: ModelSource) -> Any:
        options, kept = real_options(self._sess_options, real)
        providers = self.__real_providers()
        session = real["InferenceSession"](source, options, providers, **self.__keywords)
        session.initializers = kept
        return session

    def __real_providers(self) -> list[tuple[str, dict[str, Any]]] | None:
        return [pair for pair in self.__asked.items() if pair[0] != OURS] or None

    def __save_optimized(self, source: ModelSource) -> None:
        """The real engine writes that file if it is there. Otherwise the model is its own best."""
        if routing.active and (real := imports.real_onnxruntime()):
            self.__real_session(real, source)
        elif isinstance(content := self.__runner.source(), bytes):
            Path(self._sess_options.optimized_model_filepath).write_bytes(content)

    def __described(self, field: str, method: str) -> list[NodeArg]:
        if self.__real:
            return list(getattr(self.__real, method)())
        return described(getattr(self.__runner.model, field), self.__overrides)

    def __check_is_complete(self, feed: Feed) -> None:
        if missing := [x.name for x in self._inputs_meta if x.name not in feed]:
            message = f"Required inputs ({missing}) are missing from input feed ({list(feed)})."
            raise errors.invalid(message, ValueError) from None

    def __kind_of(self, error: Error) -> type[Exception] | None:
        """Of a fault at opening."""
        if not isinstance(error, ModelError):
            return None
        if self._model_path and not Path(self._model_path).is_file():
            return errors.NoSuchFile
        return errors.Fail if str(error).startswith("node ") else errors.InvalidProtobuf


_PLAIN = tuple(map(np.dtype, (np.float32, np.float16, np.int64, np.int32, np.int8, np.uint8)))


def _run_on(real: Any, names: Names, feed: Feed, run_options: Any) -> list[Any]:
    run_options = None if isinstance(run_options, RunOptions) else run_options
    return list(real.run(names, {name: on_host(x) for name, x in feed.items()}, run_options))


@functools.cache
def _background(process_id: int) -> ThreadPoolExecutor:
    """One for each process, since its thread does not survive a fork."""
    return ThreadPoolExecutor(1, "clarinet-run-async")
