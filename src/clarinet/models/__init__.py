"""Trained networks, from a photo to an answer."""

from clarinet.models.classifier import ImageClassifier, Prediction
from clarinet.models.detector import Detection, ObjectDetector, VideoFrame
from clarinet.models.drawing import draw_boxes
from clarinet.models.labels import COCO_LABELS

__all__ = [
    "COCO_LABELS",
    "Detection",
    "ImageClassifier",
    "ObjectDetector",
    "Prediction",
    "VideoFrame",
    "draw_boxes",
]
