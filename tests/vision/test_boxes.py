import cv2
import numpy as np
import pytest
from support.images import noise

import clarinet
from clarinet import vision

RANDOM = np.random.default_rng(0)
STARTS, SIDES = RANDOM.uniform(0, 100, (300, 2)), RANDOM.uniform(20, 60, (300, 2))
BOXES = np.float32(np.concatenate([STARTS, STARTS + SIDES], 1))
SCORES, CLASSES = RANDOM.random(300, np.float32), RANDOM.integers(0, 3, 300, np.int32)


@pytest.mark.quick
@pytest.mark.parametrize("classes", [CLASSES, None], ids=["by class", "across classes"])
def test_nms_is_opencvs(classes, device):
    rectangles = np.concatenate([STARTS, SIDES], 1)
    for score, overlap in (0.3, 0.45), (0.8, 0.1), (1, 0.5):
        if classes is None:
            expected = list(cv2.dnn.NMSBoxes(rectangles, SCORES, score, overlap))
        else:
            expected = list(cv2.dnn.NMSBoxesBatched(rectangles, SCORES, classes, score, overlap))
        positions, count = vision.nms(
            BOXES,
            SCORES,
            classes,
            min_score=score,
            max_overlap=overlap,
            capacity=200,
            device=device,
        )
        assert count == len(expected)
        assert positions.tolist() == expected + [-1] * (200 - len(expected))


def test_nms_of_a_batch_fills_its_capacity_with_the_best(device):
    boxes, scores = BOXES.reshape(2, 150, 4), SCORES.reshape(2, 150)
    found = vision.nms(boxes, scores, capacity=5, device=device)
    assert found.count.tolist() == [5, 5]
    for i in range(2):
        alone = vision.nms(boxes[i], scores[i], device="reference")
        assert found.positions[i].tolist() == alone.positions[:5].tolist()


def test_no_boxes(device):
    positions, count = vision.nms(BOXES[:0], SCORES[:0], capacity=2, device=device)
    assert (positions.tolist(), count) == ([-1, -1], 0)
    assert vision.crop_and_resize(noise(9, 9), BOXES[:0], 4, device=device).shape == (0, 4, 4)


@pytest.mark.parametrize("shape", [(40, 50, 3), (40, 50)])
@pytest.mark.parametrize(
    ("interpolation", "flag"),
    [("bilinear", cv2.INTER_LINEAR), ("nearest", cv2.INTER_NEAREST_EXACT)],
)
def test_crops_are_opencvs(shape, interpolation, flag, device):
    image, boxes = noise(*shape), [[0, 0, 49, 39], [7, 9, 12, 16], [3, 3, 4, 4], [-5, 30, 10, 47]]
    crops = vision.crop_and_resize(image, boxes, (16, 32), interpolation, device=device)
    padded = cv2.copyMakeBorder(image, 9, 9, 9, 9, cv2.BORDER_REPLICATE)
    for crop, (left, top, right, bottom) in zip(crops, np.add(boxes, 9), strict=True):
        expected = cv2.resize(padded[top:bottom, left:right], (32, 16), interpolation=flag)
        assert np.abs(crop.astype(int) - expected).max() <= (interpolation == "bilinear")


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("shape", [(60, 120), (120, 80)])
def test_unletterbox_finds_a_patch_again(shape, center, device):
    image = np.zeros(shape, np.uint8)
    image[12:36, 24:60] = 255
    rows, columns = np.nonzero(vision.letterbox(image, 30, center=center, device="reference") > 200)
    boxes = [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], [-9, -9, 39, 39]]
    found = vision.unletterbox(boxes, shape, 30, center=center, device=device)
    np.testing.assert_allclose(found, [[24, 12, 60, 36], [0, 0, *shape[::-1]]], atol=1e-4)


def test_a_detector_feeds_a_second_model_in_one_segment():
    def pipeline(image, boxes, scores):
        best, count = vision.nms(boxes, scores, capacity=4)
        found = vision.unletterbox(boxes[best], image.extents[:2], 160)
        return vision.crop_and_resize(image, found, 8).mean((1, 2)), count

    feed = {"image": noise(40, 50, 3), "boxes": BOXES, "scores": SCORES}
    steps = clarinet.tools.inspect(pipeline, feed, target="mali-g610").steps
    assert {x.stage for x in steps} == {0}
    assert "host" not in {x.kernel for x in steps}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda **k: vision.nms(BOXES.T, SCORES, **k), "rows of 4 numbers"),
        (lambda **k: vision.nms(BOXES, SCORES[1:], **k), "one of scores each"),
        (lambda **k: vision.nms(BOXES, SCORES, CLASSES[1:], **k), "one of classes each"),
        (lambda **k: vision.nms(BOXES, SCORES, capacity=0, **k), "capacity"),
        (lambda **k: vision.unletterbox(BOXES[:, :3], 9, 9, **k), "pairs of x and y"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(clarinet.InputError, match=message):
        call(device="reference")
