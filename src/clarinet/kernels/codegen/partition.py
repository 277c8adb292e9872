"""Dividing sources among compilers that work at the same time."""

from collections.abc import Mapping

# Each part costs the driver's headers once more, which take as long as this much source does.
_LEAST_CHARACTERS = 12_000


def balanced_parts(sources: Mapping[str, str], most: int) -> list[list[str]]:
    """The names in each of at most so many parts, which take about as long to build.

    Length is a fair measure only among kernels of one kind, so each kind is spread over all parts.
    """
    worthwhile = sum(map(len, sources.values())) // _LEAST_CHARACTERS
    parts: list[list[str]] = [[] for _ in range(max(1, min(most, worthwhile, len(sources))))]
    lengths = [0] * len(parts)
    longest_first = sorted(sources, key=lambda name: (-len(sources[name]), name))
    kinds = list(dict.fromkeys(map(_kind, longest_first)))
    for name in sorted(longest_first, key=lambda name: kinds.index(_kind(name))):
        shortest = lengths.index(min(lengths))
        parts[shortest].append(name)
        lengths[shortest] += len(sources[name])
    return parts


def _kind(name: str) -> str:
    return name.rpartition("_")[0]
