"""On a GPU, a stencil's tiles and the work-items of its border make each element between them."""

from functools import partial

from support.arrays import Random
from support.harness import Case, check_cases

from clarinet import vision

random = Random()


def test_one_executable_covers_images_of_every_size():
    functions = [
        partial(vision.gaussian_blur, size=5, border="reflect"),
        partial(vision.dilate, border="constant", border_value=200),
    ]

    def images(height, width):
        return [random(height, width, dtype="uint8"), random(height, width, 3, dtype="uint8")]

    sizes = [(height, width) for height in range(1, 14) for width in (1, 2, 5, 7, 8, 9, 10, 15)]
    listed = [Case(str(f), f, [x]) for f, x in zip(functions, images(21, 22), strict=True)]
    others = [images(*size) for size in sizes]
    check_cases(listed, "desktop", symbolic=lambda _, axis: axis < 2, others=others)
