"""A built network as an `.armnn` file, which is how it reaches the front end."""

import numpy as np

from clarinet.compat.pyarmnn import tensors
from clarinet.compat.pyarmnn.enumerations import DataLayout
from clarinet.compat.pyarmnn.graph import Graph, IConnectableLayer, IInputSlot
from clarinet.compat.pyarmnn.tensors import ConstTensor, TensorInfo, shaped
from clarinet.errors import ModelError
from clarinet.frontends.armnn import schema
from clarinet.frontends.armnn.records import Record, encode
from clarinet.frontends.armnn.tensors import from_old_depthwise

_TYPE_NAMES = {
    number: name.removeprefix("DataType_")
    for name, number in vars(tensors).items()
    if name.startswith("DataType_")
}


def serialized(graph: Graph) -> bytes:
    layers = graph._layers
    positions = {x._guid: i for i, x in enumerate(layers)}
    root = Record(
        layers=[Record(kind=x._kind, value=_layer(x, positions)) for x in layers],
        input_ids=[x._binding for x in layers if x._kind == "Input"],
        output_ids=[x._binding for x in layers if x._kind == "Output"],
        schemes=Record(binding_ids=1, weights_layout=1, constants_as_inputs=1),
    )
    return encode(root, schema.GRAPH, schema.IDENTIFIER)


def _layer(layer: IConnectableLayer, positions: dict[int, int]) -> Record:
    def connected(index: int, slot: IInputSlot) -> Record:
        if slot._source is None or slot._source._guid not in positions:
            raise ModelError(
                f"input slot {index} of the {layer._kind} layer {layer._name!r} is not connected "
                "to a layer of its network"
            )
        return Record(position=index, source=(positions[slot._source._guid], slot._source._index))

    common = Record(
        number=positions[layer._guid],
        name=layer._name,
        inputs=[connected(i, x) for i, x in enumerate(layer._inputs)],
        outputs=[
            Record(position=x._index, info=x._info and _info(x._info)) for x in layer._outputs
        ],
    )
    if layer._binding is not None:
        return Record(bound=Record(common=common, binding=layer._binding))
    options = layer._descriptor and Record(**layer._descriptor._options())
    constants = {name: _tensor(x) for name, x in layer._tensors.items()}
    if layer._kind == "DepthwiseConvolution2d" and constants:
        constants["weights"] = _tensor(_depthwise_weights(layer))
    if "parameters" in schema.LAYERS[layer._kind].fields:
        constants = {"parameters": Record(**constants)}
    return Record(common=common, options=options, **constants)


def _info(info: TensorInfo) -> Record:
    if info.GetDataType() not in _TYPE_NAMES:
        raise ModelError(f"{info.GetDataType()!r} is no DataType")
    return Record(
        shape=info.GetShape(),
        type=_TYPE_NAMES[info.GetDataType()],
        scale=info.GetQuantizationScale(),
        offset=info.GetQuantizationOffset(),
        scales=info.GetQuantizationScales() if info.HasPerAxisQuantization() else None,
        scale_axis=info.GetQuantizationDim(),
    )


def _tensor(tensor: ConstTensor) -> Record:
    data, info = tensor.get_memory_area(), _info(tensor.GetInfo())
    info.dimensionality = schema.SHAPED if info.shape else schema.SCALAR
    bits = np.dtype(f"i{data.itemsize}")
    return Record(info=info, kind=bits.name, value=Record(data=data.view(bits)))


def _depthwise_weights(layer: IConnectableLayer) -> ConstTensor:
    """In the later layout. 21.08 changed it but not the call, so only shapes tell which it is."""
    weights = layer._tensors["weights"]
    shape, source = weights.GetShape(), layer._inputs[0]._source
    axis = -1 if vars(layer._descriptor)["m_DataLayout"] == DataLayout.NHWC else 1
    if len(shape) == 4 and shape[0] == 1:
        for slot in source, layer._outputs[0]:  # Both have shape[1] channels in the old layout.
            known = () if slot is None else slot.GetTensorInfo().GetShape()
            if len(known) == 4 and known[axis] != shape[1]:
                return weights
    values, info = from_old_depthwise(shaped(weights)), TensorInfo(weights.GetInfo())
    info.SetShape(values.shape)
    if info.HasPerAxisQuantization():
        info.SetQuantizationDim(3)
    return ConstTensor(info, values)
