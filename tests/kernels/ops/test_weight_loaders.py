"""Register tiles with their weights in an image or shared by a wave, and sums in half."""

import numpy as np
import pytest
from support import kernel_cases as cases
from support.harness import check_cases, count, hardware, needs_groups_of

from clarinet.kernels.targets.dot_products import PORTABLE
from clarinet.runtime.executable import Image


def layers():
    return [
        cases.conv((2, 9, 5, 16), 10, (3, 3), padding=1, groups=2),
        cases.conv((1, 17, 19, 3), 13, (3, 5), padding=1, stride=2),
        cases.matmul((70, 24), (24, 9), constant=True, dtype="float16"),
        cases.quantized_conv((1, 9, 8, 16), 6, (3, 3), -7, padding=1),
    ]


@pytest.fixture
def image_extent():
    return hardware().profile.max_image_extent or pytest.skip("the device has no images")


@pytest.mark.parametrize("profile", ["mali", pytest.param("adreno", marks=pytest.mark.sweep)])
def test_weights_in_images(profile, image_extent):
    changes = {"weight_loader": "image", "max_image_extent": image_extent, "dot_product": PORTABLE}
    built = check_cases(layers(), profile, **changes)
    images = [x.image for x in built.executable.weights.values() if x.image]
    assert [x.dtype for x in images] == [np.float32, np.float32, np.float16, np.int32]


def test_weights_that_fit_no_image_stay_in_a_buffer(image_extent):
    listed = [cases.matmul((5, n), (n, 8), constant=True) for n in (16, 20)]
    listed.append(cases.matmul((5, 16), (16, 8)))
    built = check_cases(listed, "mali", weight_loader="image", max_image_extent=16)
    images = [x.image for x in built.executable.weights.values() if x.image]
    assert images == [Image(16, 2, np.dtype(np.float32))]


@pytest.mark.parametrize("symbolic", [pytest.param(False, marks=pytest.mark.sweep), True])
def test_a_wave_shares_its_weights(symbolic):
    built = check_cases(
        layers(),
        "intel",
        symbolic=symbolic and (lambda i, axis: i != 2 and axis == 1),
        schedule="registers",
        weight_loader="shared",
        wave_size=4,
        dot_product=PORTABLE,
    )
    products = [x.source for x in built.steps if x.name.startswith("gemm")]
    assert len(products) == len(layers())
    assert all("first_of_group" in source for source in products)


def test_a_first_layer_loads_whole_pixels():
    listed = [
        cases.conv((2, 9, 8, 3), 5, (3, 3), padding=1, stride=2),
        cases.conv((1, 7, 9, 4), 6, (2, 3), dilation=2, groups=2),
    ]
    built = check_cases(listed, "mali", symbolic=lambda _, axis: axis in (1, 2))
    assert sum("const float4 x0 " in x.source for x in built.steps) == len(listed)


@pytest.mark.parametrize(
    ("profile", "changes"), [("intel", {}), ("mali", {"weight_loader": "image"})]
)
def test_sums_in_half(profile, changes, image_extent):
    if not hardware().profile.has_half_arithmetic:
        pytest.skip("the device has no half arithmetic")
    needs_groups_of(256 if profile == "intel" else 1)
    listed = [
        cases.rounded(cases.conv((1, 9, 8, 24), 20, (3, 3), padding=1, dtype="float16"), "fp16"),
        cases.rounded(cases.matmul((70, 37), (37, 9), constant=True, dtype="float16"), "fp16"),
    ]
    built = check_cases(
        listed, profile, has_half_arithmetic=True, max_image_extent=image_extent, **changes
    )
    assert sum("half4 part0_0" in x.source for x in built.steps) == count(built, "gemm") == 2
