"""Other engines' interfaces. Code that was written for them moves by its import, or by `install`.

Every Python process under `clarinet exec` imports this package, so it imports little itself.
"""

import os
from collections.abc import Iterable
from typing import Any

from clarinet.compat import imports, routing

__all__ = ["install"]


def install(
    *,
    only: str | Iterable[str] = (),
    skip: str | Iterable[str] = (),
    strict: bool = False,
    quiet: bool = False,
    **options: Any,
) -> None:
    """Sends the ONNX Runtime, LiteRT and pyarmnn calls of this process and its children here.

    Call it before the program imports those. A later call replaces the settings.

    Args:
        only: Patterns such as "*det*.onnx". If there are any, only models that match one move.
        skip: Patterns of models that stay on their own engine.
        strict: Whether a model that Clarinet cannot run is an error, instead of staying there.
        quiet: Leaves out the line that says where each model runs.
        options: The keywords of `Session`.
    """
    if options:
        from clarinet.session.recipes import recipe_of  # Slow to import.

        recipe_of(b"", **options)  # Finds faults now, and not at the first model.
    chosen = routing.Routing.of(only, skip, strict, quiet, options)
    os.environ.update(chosen.environment())
    imports.redirect(chosen)
