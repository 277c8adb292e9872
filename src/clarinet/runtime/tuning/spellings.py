"""The words of older tuning files, which have to go on applying."""

import re
from collections.abc import Mapping

OPERATIONS_IN_KEYS = {"narrow": "cast", "store_as_half": "saturate_to_half"}
"""What a task's key calls these scalar operations."""

_QUESTIONS = {
    "cores": "tensor cores",
    "connect group size": "connected_components group size",
    "merge group size": "merge_sort group size",
    "one kernel for both": "fuse depthwise and pointwise",
    "small steps together": "fuse small steps",
    "warps of fused attention": "flash attention warps",
}
_CANDIDATES = {
    r"^(local \S+) in (\d+)$": r"\1 split-K \2",
    r"^tensor (\S+) by (\S+) in (\d+)$": r"\1, \2 warps, \3 stages",
}


def in_present_words(decisions: Mapping[str, str]) -> dict[str, str]:
    def respelled(candidate: str) -> str:
        for pattern, replacement in _CANDIDATES.items():
            candidate = re.sub(pattern, replacement, candidate)
        return candidate

    return {_QUESTIONS.get(question, question): respelled(x) for question, x in decisions.items()}
