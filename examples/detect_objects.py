"""Draws boxes round the objects in a photo, with a YOLOX that was trained on COCO.

    python examples/detect_objects.py yolox_nano.onnx photo.jpg boxes.png

YOLOX's ONNX files are among the releases of github.com/Megvii-BaseDetection/YOLOX.
"""

import sys

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import clarinet
from clarinet import nn, vision

LEAST_SCORE, MOST_OVERLAP = 0.35, 0.45
CLASSES = """person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant
stop_sign parking_meter bench bird cat dog horse sheep cow elephant bear zebra giraffe backpack
umbrella handbag tie suitcase frisbee skis snowboard sports_ball kite baseball_bat baseball_glove
skateboard surfboard tennis_racket bottle wine_glass cup fork knife spoon bowl banana apple sandwich
orange broccoli carrot hot_dog pizza donut cake chair couch potted_plant bed dining_table toilet tv
laptop mouse remote keyboard cell_phone microwave oven toaster sink refrigerator book clock vase
scissors teddy_bear hair_drier toothbrush"""


def detector(path):
    """From an RGB photo to each candidate's corners and its scores, in one plan."""
    model = clarinet.Session(path)
    size = np.array(model.get_inputs()[0].shape[2:])
    # The model has a candidate for each cell of three grids: its x, its y and its stride.
    cells = np.array([(x, y, n) for n in (8, 16, 32) for y, x in np.ndindex(*size // n)])

    def candidates(rgb):
        bgr = vision.letterbox(vision.convert_color(rgb, "rgb", "bgr"), size, center=False)
        (rows,) = model(bgr.astype("float32").transpose(2, 0, 1)[None])
        scale = cells[:, 2:] / min(size / rgb.shape[:2])
        center, half = (rows[:, :2] + cells[:, :2]) * scale, nn.exp(rows[:, 2:4]) * (scale / 2)
        return nn.concatenate([center - half, center + half], 1), rows[:, 4:5] * rows[:, 5:]

    return clarinet.Session(candidates)


def overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def detect(session, photo):
    """A (class, score, box) for each object, the surest first."""
    boxes, scores = session(np.asarray(photo))
    boxes, found = boxes.clip(0, np.tile(photo.size, 2) - 1), []
    for i, kind in sorted(np.argwhere(scores > LEAST_SCORE), key=lambda x: -scores[*x]):
        name = CLASSES.split()[kind]
        if all(other != name or overlap(box, boxes[i]) < MOST_OVERLAP for other, _, box in found):
            found.append((name, scores[i, kind], boxes[i]))
    return found


def with_boxes(photo, found):
    draw = ImageDraw.Draw(picture := photo.copy())
    for name, score, box in found:
        draw.rectangle(box.tolist(), outline="lime", width=3)
        corner, label = (box[:2] + 6).tolist(), f"{name} {score:.0%}"
        draw.text(corner, label, "lime", font_size=20, stroke_width=2, stroke_fill="black")
    return picture


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    photo = ImageOps.exif_transpose(Image.open(sys.argv[2])).convert("RGB")
    found = detect(detector(sys.argv[1]), photo)
    with_boxes(photo, found).save(sys.argv[3])
    for name, score, box in found:
        print(f"{name} {score:.0%} at {box.round().tolist()}")
