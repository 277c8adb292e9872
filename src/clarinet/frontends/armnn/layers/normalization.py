"""Normalizations, reductions, and picking a detector's boxes."""

from clarinet import nn
from clarinet.frontends.armnn.registry import Named, layout_of, operator
from clarinet.frontends.detection import detection_post_process
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import INT32


@operator("BatchNormalization")
def batch_normalization(x: Tensor, *, eps: float, data_layout: str, tensors: Named) -> Tensor:
    statistics = (tensors[name] for name in ("mean", "variance", "gamma", "beta"))
    return nn.batch_norm(x, *statistics, epsilon=eps, layout=layout_of(data_layout))


@operator("InstanceNormalization", rank=4)
def instance_normalization(
    x: Tensor, *, gamma: float, beta: float, eps: float, data_layout: str
) -> Tensor:
    return nn.instance_norm(x, gamma, beta, epsilon=eps, layout=layout_of(data_layout))


@operator("L2Normalization")
def l2_normalization(x: Tensor, *, eps: float, data_layout: str) -> Tensor:
    """Over the channels of an image whose missing axes are the first."""
    image = x.reshape(*[1] * (4 - x.ndim), *x.extents)
    axis = -1 if layout_of(data_layout) == "channels_last" else 1
    return nn.l2_normalize(image, axis, epsilon=eps).reshape(x.extents)


@operator("Normalization", rank=4)
def local_response_normalization(
    x: Tensor,
    *,
    norm_channel_type: str,
    norm_size: int,
    alpha: float,
    beta: float,
    k: float,
    data_layout: str,
) -> Tensor:
    """`alpha` scales a sum. As on Arm NN's OpenCL back end, the method makes no difference."""
    channel, *spatial = (3, 1, 2) if layout_of(data_layout) == "channels_last" else (1, 2, 3)
    axes, size = [channel] if norm_channel_type == "Across" else spatial, norm_size // 2 * 2 + 1
    alpha *= size ** len(axes)
    return nn.local_response_norm(x, size, alpha=alpha, beta=beta, bias=k, axes=axes)


@operator("Softmax")
def softmax(x: Tensor, *, beta: float, axis: int) -> Tensor:
    return nn.softmax(x, axis, beta=beta)


@operator("LogSoftmax")
def log_softmax(x: Tensor, *, beta: float, axis: int) -> Tensor:
    return nn.log_softmax(x, axis, beta=beta)


@operator("Reduce")
def reduce(x: Tensor, *, reduce_operation: str, v_axis: list[int], keep_dims: bool) -> Tensor:
    function = {"Max": nn.max, "Mean": nn.mean, "Min": nn.min, "Prod": nn.prod, "Sum": nn.sum}
    return _with_an_axis(function[reduce_operation](x, v_axis or None, keepdims=keep_dims))


@operator("Mean")
def mean(x: Tensor, *, axis: list[int], keep_dims: bool) -> Tensor:
    return reduce(x, reduce_operation="Mean", v_axis=axis, keep_dims=keep_dims)


@operator("ArgMinMax")
def arg_min_max(x: Tensor, *, function: str, axis: int) -> Tensor:
    return _with_an_axis((nn.argmax if function == "Max" else nn.argmin)(x, axis)).astype(INT32)


def _with_an_axis(x: Tensor) -> Tensor:
    return x if x.ndim else x[None]


@operator("DetectionPostProcess")
def detection(boxes: Tensor, scores: Tensor, *, anchors: Tensor, options: Named) -> list[Tensor]:
    same = "max_detections max_classes_per_detection detections_per_class num_classes"
    same += " nms_score_threshold nms_iou_threshold use_regular_nms"
    keywords = {name: options[name] for name in same.split()}
    keywords |= {f"{side}_scale": options[f"scale_{side}"] for side in "yxhw"}
    return detection_post_process(boxes, scores, anchors, **keywords)
