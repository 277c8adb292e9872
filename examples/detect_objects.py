"""Draws boxes round the objects in a photo, with a YOLOX that was trained on COCO.

    python examples/detect_objects.py yolox_nano.onnx photo.jpg boxes.png

This shows the pieces, which run as one plan. `clarinet detect` does the same for several kinds of
detector. YOLOX's ONNX files are among the releases of github.com/Megvii-BaseDetection/YOLOX.
"""

import sys

import numpy as np
from PIL import Image, ImageOps

import clarinet
from clarinet import nn, vision
from clarinet.models import COCO_LABELS, draw_boxes


def detector(path, format="rgb"):
    """From a frame in `format` to boxes, scores and classes, of which the first `count` hold."""
    model = clarinet.Session(path)
    size = np.array(model.get_inputs()[0].shape[2:])
    # The model has a candidate for each cell of three grids: its x, its y and its stride.
    cells = np.array([(x, y, n) for n in (8, 16, 32) for y, x in np.ndindex(*size // n)])

    def detect(frame):
        bgr = vision.convert_color(frame, format, "bgr")
        framed = vision.letterbox(bgr, size, center=False)
        rows = model(framed.astype("float32").transpose(2, 0, 1)[None])[0]
        center = (rows[:, :2] + cells[:, :2]) * cells[:, 2:]
        half = nn.exp(rows[:, 2:4]) * cells[:, 2:] / 2
        boxes = nn.concatenate([center - half, center + half], 1)
        scores, classes = rows[:, 4] * rows[:, 5:].max(1), rows[:, 5:].argmax(1)
        best, count = vision.nms(boxes, scores, classes, min_score=0.35, max_overlap=0.45)
        found = vision.unletterbox(boxes[best], bgr.shape[:2], size, center=False)
        return found, scores[best], classes[best], count

    return clarinet.Session(detect)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    photo = ImageOps.exif_transpose(Image.open(sys.argv[2])).convert("RGB")
    boxes, scores, classes, count = detector(sys.argv[1])(np.asarray(photo))
    boxes, scores, labels = boxes[:count], scores[:count], np.take(COCO_LABELS, classes[:count])
    draw_boxes(photo, boxes, labels, scores).save(sys.argv[3])
    print(np.column_stack([labels, scores.round(2), boxes.round()]))
