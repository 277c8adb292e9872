"""What is remembered of formulas holds only as long as the trace's guards stay the same."""

from clarinet.ir.index_map import IndexMap
from clarinet.symbolic import ShapeEnv, new_symbol, using_env


def test_a_later_guard_is_heeded():
    with using_env(env := ShapeEnv()):
        n = new_symbol(env, 5)
        columns, first_rows = IndexMap.dense((n, 3)).transposed((1, 0)), IndexMap.dense((4,))
        assert first_rows.of(columns).base is not None
        assert first_rows.of(columns) is first_rows.of(columns)
        assert n >= 4
        assert first_rows.of(columns) == IndexMap.strided((4,), (3,))
