"""Questions about constants, whose answers take loading them."""

import threading
from collections.abc import Callable

from clarinet.ir.tensor import Tensor, unview
from clarinet.lru import LRUCache

_MOST_ANSWERS = 1 << 14


def remembered(question: Callable[[Tensor], bool]) -> Callable[[Tensor], bool]:
    """Asks about what a constant is a view of, and not again for another executable."""
    answers: LRUCache[str, bool] = LRUCache(_MOST_ANSWERS)
    lock = threading.Lock()

    def ask(constant: Tensor) -> bool:
        source, _ = unview(constant)
        with lock:
            answer = answers.get(key := source.fingerprint())
        if answer is None:
            answer = question(source)
            with lock:
                answers.put(key, answer)
        return answer

    return ask
