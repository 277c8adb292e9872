"""Trained networks, written with `clarinet.nn`."""

from clarinet.models.classifier import ImageClassifier, Prediction

__all__ = ["ImageClassifier", "Prediction"]
