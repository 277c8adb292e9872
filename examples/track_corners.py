"""Draws how the corners of one frame have moved in the next.

python examples/track_corners.py first.jpg second.jpg flow.png
python examples/track_corners.py examples/cat.jpg flow.png    # The second is the first, turned.
"""

import sys

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import clarinet
from clarinet import vision

MOST_CORNERS = 200


def turned(rgb, degrees=3):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    rotation, center = np.array([[cos, -sin], [sin, cos]]), np.array(rgb.shape[1::-1]) / 2
    return vision.warp_affine(rgb, np.column_stack([rotation, center - rotation @ center]))


def track(first, second):
    """The starts and the ends of the strongest corners that are found again."""
    # The frames are uploaded once, and stay on the device.
    previous, current = (
        vision.convert_color(clarinet.to_device(rgb), "rgb", "gray") for rgb in (first, second)
    )
    corners = vision.harris_corners(previous, 1e-7, min_distance=14).numpy()
    starts = corners[np.argsort(-corners[:, 2])[:MOST_CORNERS], :2]
    ends, is_found = (x.numpy() for x in vision.optical_flow(previous, current, starts))
    return starts[is_found], ends[is_found]


def with_flow(rgb, starts, ends):
    draw = ImageDraw.Draw(picture := Image.fromarray(rgb))
    for start, (x, y) in zip(starts.tolist(), ends.tolist(), strict=True):
        draw.line([*start, x, y], "lime", 2)
        draw.ellipse([x - 2, y - 2, x + 2, y + 2], "red")
    return picture


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    first, *others = (
        np.asarray(ImageOps.exif_transpose(Image.open(x)).convert("RGB")) for x in sys.argv[1:-1]
    )
    second = others[0] if others else turned(first)
    starts, ends = track(first, second)
    with_flow(second, starts, ends).save(sys.argv[-1])
    print(f"{len(ends)} corners were found again")
