"""Python imports this as it starts, since `clarinet exec` puts this folder on PYTHONPATH.

That reaches every Python that the program starts, also one that is old or lacks Clarinet.
"""

import importlib
import os
import sys

_ENGINES = "onnxruntime", "ai_edge_litert", "tflite_runtime", "pyarmnn"


class _Notice:
    """Speaks up only if this process turns out to have models."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in _ENGINES and self in sys.meta_path:
            sys.stderr.write(
                f"clarinet: {name} stays as it is, since {sys.executable} lacks Clarinet\n"
            )


def _redirect() -> None:
    try:
        from clarinet.compat import imports, routing
    except (ImportError, SyntaxError):
        sys.meta_path.insert(0, _Notice())
    else:
        if routing.VARIABLE in os.environ:
            imports.redirect(routing.Routing.inherited())


def _run_the_hidden_one() -> None:
    """A system or a user may have a `sitecustomize` too."""
    folder = os.path.dirname(__file__)  # noqa: PTH120
    sys.path[:] = [x for x in sys.path if x != folder]
    ours = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


if __name__ == "sitecustomize":
    _redirect()
    _run_the_hidden_one()
