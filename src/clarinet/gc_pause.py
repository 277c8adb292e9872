"""Python's garbage collector, kept out of work that makes many objects and drops none."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def paused_collection(*, is_lasting: bool = False) -> Iterator[None]:
    """Searching a growing graph for garbage, again and again, would take a third of the time.

    What `is_lasting`, as modules are, then joins the oldest generation without being searched.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if is_lasting and not gc.get_freeze_count():  # What the program has frozen has to stay so.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
