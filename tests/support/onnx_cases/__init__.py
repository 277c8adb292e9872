"""Single-node ONNX models for every operator, each with an oracle."""

from support.onnx_cases import indexing, layers, mathematics, microsoft, ml, older, sampling

FAMILIES = {
    module.__name__.rpartition(".")[2]: module.CASES
    for module in (indexing, layers, mathematics, microsoft, ml, older, sampling)
}
CASES = [case for family in FAMILIES.values() for case in family]
