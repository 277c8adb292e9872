"""Makes the picture in docs/vision.md: python scripts/draw_vision.py yolox_nano.onnx"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from clarinet import vision
from clarinet.models import COCO_LABELS, draw_boxes

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "examples"))

import detect_objects  # noqa: E402
import track_corners  # noqa: E402

if len(sys.argv) != 2:
    sys.exit(__doc__)
photo = Image.open(ROOT / "examples" / "cat.jpg").convert("RGB")
rgb = np.asarray(photo)
second = track_corners.turned(rgb)
gray = vision.gaussian_blur(vision.convert_color(rgb, "rgb", "gray"))
*found, count = detect_objects.detector(sys.argv[1])(rgb)
boxes, scores, classes = (x[:count] for x in found)
panels = [
    draw_boxes(photo, boxes, np.take(COCO_LABELS, classes), scores),
    track_corners.with_flow(second, *track_corners.track(rgb, second)),
    vision.convert_color(vision.canny(gray, 40, 100), "gray", "rgb"),
]
Image.fromarray(np.concatenate(panels, 1)).save(ROOT / "docs" / "vision.jpg", quality=85)
