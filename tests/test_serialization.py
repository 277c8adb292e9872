import json
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np
import pytest

from clarinet import Quantization
from clarinet.ir.types import DType
from clarinet.serialization import NotDataError, decode, encode
from clarinet.symbolic.formulas import Derived, Formulas, Guard, Symbol


class Record(NamedTuple):
    number: int | None = 1
    word: Literal["a", "b"] = "a"
    dtype: DType = np.dtype("f2")
    pair: tuple[bytes, bool] = (b"\0", True)
    named: Mapping[str, Quantization | None] = {"x": Quantization([0.1, 3], [1, 2], 0), "y": None}
    children: "tuple[Record, ...]" = ()
    function: Callable[[], None] | None = None


def test_a_record_comes_back_with_its_types():
    record = Record(children=(Record(number=None), Record(number=2**70, word="b")))
    assert repr(decode(Record, encode(record))) == repr(record)


@pytest.mark.parametrize("change", [{"function": print}, {"dtype": np.dtype("O")}, {"number": "1"}])
def test_what_is_not_data_is_refused(change):
    with pytest.raises(NotDataError):
        encode(Record(**change))


def test_no_text_gets_into_formulas():
    p = (((0,), 2),)
    formulas = Formulas(((0, Symbol(0)), (1, Derived("maximum", p, p))), (Guard(p, ">="),), (p,))
    text = encode(formulas).decode()
    assert decode(Formulas, text.encode()).compiled()([3]) == [6]
    for old in ("0", "1", "2", '"maximum"', '">="', '"Symbol"', "[0]"):
        for new in ("exit()", 1.5, True, None, {}):
            with pytest.raises(NotDataError):
                decode(Formulas, text.replace(old, json.dumps(new), 1).encode())
