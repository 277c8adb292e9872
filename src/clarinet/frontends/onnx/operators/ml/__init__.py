"""The operators of the domain ai.onnx.ml, into which scikit-learn's models are converted."""

from clarinet.frontends.onnx.operators.ml import encoders, features, linear, svm, trees

__all__ = ["encoders", "features", "linear", "svm", "trees"]
