"""The domain ai.onnx.ml."""

import itertools

import numpy as np
from onnx import numpy_helper

from support.arrays import Random
from support.onnx_cases.case import OperatorCase, op

random = Random(12)
X, COUNTS = random(9, 4), random(9, 4, dtype="int64") % 5
GAPS = np.where(COUNTS == 0, np.nan, COUNTS).astype("f4")
TRANSFORMS = "NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"
TESTS = [f"BRANCH_{x}" for x in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]


class MlCase(OperatorCase):
    """Its opset is that of its own domain."""

    @property
    def label(self):
        short = {key: x for key, x in self.attributes.items() if isinstance(x, str | int)}
        return "-".join([self.name, *(f"{key}={x}" for key, x in short.items())])

    @property
    def model(self):
        model = super().model
        for entry in model.opset_import:
            entry.version = self.opset if entry.domain else 17
        return model


def ml(name, *inputs, opset=1, **attributes):
    return MlCase(**vars(op(f"ai.onnx.ml.{name}", *inputs, opset=opset, **attributes)))


def floats(*shape):
    return random(*shape).ravel().tolist()


def tensor(values, dtype):
    return numpy_helper.from_array(np.array(values, dtype))


def trees(prefix, targets, weigh=float):
    """Six lopsided trees, each of four tests and five leaves, whose numbers have gaps."""
    nodes, votes = [], []
    for tree, i in itertools.product(range(6), range(9)):
        mode = "LEAF" if i % 2 or i == 8 else TESTS[(tree + i) % 6]
        children = (0, 0) if mode == "LEAF" else (2 * i + 2, 2 * i + 4)[:: 1 if tree % 2 else -1]
        nodes.append((3 * tree, 2 * i, mode, (tree + i // 2) % 4, 1.0 + i % 3, *children, i == 2))
        if mode == "LEAF":
            chosen = targets if i != 3 else targets[:1]
            votes += [(3 * tree, 2 * i, target, weigh(floats(1)[0])) for target in chosen]
    names = "treeids nodeids modes featureids values truenodeids falsenodeids"
    names = [f"nodes_{x}" for x in (*names.split(), "missing_value_tracks_true")]
    names += [f"{prefix}_{x}" for x in ("treeids", "nodeids", "ids", "weights")]
    columns = [*zip(*nodes, strict=True), *zip(*votes, strict=True)]
    return dict(zip(names, map(list, columns), strict=True))


def tree_classifier(targets, classes, weigh=float, x=GAPS, **options):
    labels = {"classlabels_int64s": [7, 3, 5][:classes]}
    attributes = trees("class", targets, weigh) | labels | options
    return ml("TreeEnsembleClassifier", x, outputs=2, **attributes)


def linear_classifier(count, classes, **options):
    weights = {"coefficients": floats(count, 4), "intercepts": floats(count)}
    labels = {"classlabels_ints": [7, 3, 5][:classes]}
    return ml("LinearClassifier", X, outputs=2, **weights | labels | options)


def kernel(kind, count):
    vectors = floats(count, 4)
    return {"kernel_type": kind, "kernel_params": [0.3, 0.5, 3.0], "support_vectors": vectors}


def svm_classifier(counts, kind="RBF", has_probabilities=False, **options):
    classes = len(counts)
    pairs = classes * (classes - 1) // 2
    options |= {"coefficients": floats(classes - 1, sum(counts)), "rho": floats(pairs)}
    options |= {"vectors_per_class": counts, "classlabels_ints": [7, 3, 5, 9][:classes]}
    if has_probabilities:
        options |= {"prob_a": floats(pairs), "prob_b": floats(pairs)}
    return ml("SVMClassifier", X, outputs=2, **kernel(kind, sum(counts)), **options)


def tree_ensemble(**options):
    return ml(
        "TreeEnsemble",
        GAPS,
        opset=5,
        n_targets=2,
        tree_roots=[0, 2],
        nodes_modes=tensor([0, 6, 6], "u1"),
        nodes_featureids=[0, 1, 2],
        nodes_splits=tensor([2, 0, 0], "f4"),
        nodes_truenodeids=[1, 1, 3],
        nodes_trueleafs=[0, 1, 1],
        nodes_falsenodeids=[0, 2, 4],
        nodes_falseleafs=[1, 1, 1],
        membership_values=tensor([1, 3, 4, np.nan, 2, np.nan], "f4"),
        leaf_targetids=[0, 1, 0, 1, 0],
        leaf_weights=tensor(floats(5), "f4"),
        **options,
    )


CASES = [
    ml("Scaler", X, offset=floats(4), scale=floats(4)),
    ml("Scaler", COUNTS, offset=[0.5], scale=[2.0]),
    *(ml("Normalizer", X * (COUNTS[:, :1] > 0), norm=norm) for norm in ("MAX", "L1", "L2")),
    ml("Binarizer", X, threshold=0.5),
    ml("Imputer", GAPS, imputed_value_floats=floats(4), replaced_value_float=np.nan),
    ml("Imputer", COUNTS, imputed_value_int64s=[9], replaced_value_int64=2),
    ml("ArrayFeatureExtractor", X, [3, 0]),
    ml("ArrayFeatureExtractor", [7, 3, 5, 1, 2], COUNTS[:, :1], fed=(1,)),
    ml("FeatureVectorizer", X, X[:, :2], fed=(0, 1), inputdimensions=[3, 4]),
    ml("OneHotEncoder", COUNTS, cats_int64s=[4, 0, 2]),
    ml("OneHotEncoder", COUNTS.astype("f4") + 0.5, cats_int64s=[1]),
    ml("LabelEncoder", COUNTS, opset=2, keys_int64s=[3, 9, 1, -2, 4], values_floats=floats(5)),
    ml("LabelEncoder", GAPS, opset=4, keys_floats=[4.0, np.nan, 1.0], values_int64s=[5, 6, 7]),
    ml(
        "LabelEncoder",
        COUNTS,
        opset=4,
        keys_tensor=tensor([2, 0], "i8"),
        values_tensor=tensor([8, 9], "i8"),
        default_tensor=tensor([42], "i8"),
    ),
    ml("CategoryMapper", ["1", "3", "2"], fed=(), cats_strings=["2", "1"], cats_int64s=[5, 6]),
    ml("LinearRegressor", X, coefficients=floats(4), intercepts=[0.5], post_transform="LOGISTIC"),
    ml("LinearRegressor", X, coefficients=floats(2, 4), targets=2),
    *(linear_classifier(n, max(n, 2), post_transform=t) for n in (1, 3) for t in TRANSFORMS),
    *(
        ml("SVMRegressor", X, n_supports=5, coefficients=floats(5), rho=[0.1], **kernel(kind, 5))
        for kind in ("LINEAR", "POLY", "RBF", "SIGMOID")
    ),
    ml("SVMRegressor", X, coefficients=floats(4), rho=[0.1], one_class=1, kernel_params=[0.0] * 3),
    *(svm_classifier([3, 2], post_transform=t) for t in TRANSFORMS[:3]),
    svm_classifier([3, 2, 1, 4], "POLY"),
    svm_classifier([3, 2], has_probabilities=True),
    svm_classifier([3, 2, 1, 4], has_probabilities=True),
    *(
        ml("TreeEnsembleRegressor", GAPS, n_targets=3, aggregate_function=how, **attributes)
        for attributes in [trees("target", [0, 1, 2]) | {"base_values": floats(3)}]
        for how in ("SUM", "AVERAGE", "MIN", "MAX")
    ),
    ml("TreeEnsembleRegressor", COUNTS.astype("f4"), n_targets=1, **trees("target", [0])),
    *(tree_classifier([0, 1, 2], 3, base_values=floats(3), post_transform=t) for t in TRANSFORMS),
    tree_classifier([0, 2], 3, lambda w: -abs(w), x=COUNTS),
    tree_classifier([0, 2], 3, abs, post_transform="SOFTMAX_ZERO"),
    tree_classifier([0], 2, lambda w: abs(w) / 5),
    tree_classifier([0], 2),
    tree_classifier([0], 2, base_values=[0.3], post_transform="LOGISTIC"),
    tree_classifier([1], 2),
    tree_ensemble(),
    tree_ensemble(aggregate_function=3, post_transform=3),
]
