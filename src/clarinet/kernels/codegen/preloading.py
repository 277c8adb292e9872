"""Compiling templates while a cold start has to wait anyway."""

import contextlib
import threading
from collections.abc import Iterator

from clarinet.kernels.codegen.rendering import environment

# The starts of their paths, most likely first.
_USUAL = (
    "codegen/",
    "targets/pocl_",
    "ops/gemm/registers/",
    "ops/convolution/depthwise",
    "ops/elementwise/map",
    "ops/movement/pad",
)


@contextlib.contextmanager
def loading_usual_templates() -> Iterator[None]:
    """Another thread loads as many of a CPU's as it gets to before the block ends."""
    has_ended = threading.Event()

    def load() -> None:
        names = environment().list_templates(["cl"])
        for name in (x for prefix in _USUAL for x in names if x.startswith(prefix)):
            if not has_ended.is_set():
                environment().get_template(name)

    (thread := threading.Thread(target=load)).start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()
