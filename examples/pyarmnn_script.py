"""A script for pyarmnn in which only the import has changed.

python examples/pyarmnn_script.py model.tflite
"""

import os
import sys

import numpy as np

import clarinet.compat.pyarmnn as ann

parser = ann.ITfLiteParser()
network = parser.CreateNetworkFromBinaryFile(sys.argv[1])
graph = parser.GetSubgraphCount() - 1
first = parser.GetNetworkInputBindingInfo(graph, parser.GetSubgraphInputTensorNames(graph)[0])
last = parser.GetNetworkOutputBindingInfo(graph, parser.GetSubgraphOutputTensorNames(graph)[0])
print(first[1], first[1].GetShape(), last[1], sep="\n")

options = ann.CreationOptions()
options.m_DynamicBackendsPath = os.environ.get("ARMNN_BACKENDS", "")
runtime = ann.IRuntime(options)
backends = [ann.BackendId(name) for name in ("GpuAcc", "CpuAcc", "CpuRef")]
optimized, _ = ann.Optimize(network, backends, runtime.GetDeviceSpec(), ann.OptimizerOptions())
network_id, _ = runtime.LoadNetwork(optimized)

info = first[1]
values = np.sin(np.arange(info.GetNumElements(), dtype=np.float32))
if info.IsQuantized():
    dtype = "uint8" if info.GetDataType() == ann.DataType_QAsymmU8 else "int8"
    numbers = info.GetQuantizationScale(), info.GetQuantizationOffset(), dtype
    values = np.array([ann.quantize(float(x), *numbers) for x in values], dtype)
inputs, outputs = ann.make_input_tensors([first], [values]), ann.make_output_tensors([last])
runtime.EnqueueWorkload(network_id, inputs, outputs)
runtime.UnloadNetwork(network_id)

(result,) = ann.workload_tensors_to_ndarray(outputs)
print(outputs[0][1], result.shape, result.dtype)
print(result.ravel().tolist())
