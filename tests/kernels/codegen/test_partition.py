"""Dividing sources among compilers."""

from clarinet.kernels.codegen.partition import balanced_parts


def test_each_kind_is_spread_over_parts_of_like_length():
    sources = {f"gemm_{i}": "x" * (9000 + i) for i in range(6)}
    sources |= {f"pad_{i}": "x" * (2000 + 100 * i) for i in range(9)}
    parts = balanced_parts(sources, 3)
    assert sorted(x for part in parts for x in part) == sorted(sources)
    assert [sum(x.startswith("gemm") for x in part) for part in parts] == [2, 2, 2]
    lengths = [sum(len(sources[x]) for x in part) for part in parts]
    assert max(lengths) < 1.05 * min(lengths)
    assert balanced_parts(dict(reversed(sources.items())), 3) == parts


def test_no_part_is_empty_or_too_short_to_be_worth_a_compiler():
    assert balanced_parts({"a_0": "x" * 100, "a_1": "x" * 100}, 8) == [["a_0", "a_1"]]
    assert balanced_parts({"a_0": "x" * 100_000}, 8) == [["a_0"]]
