"""Runs a model in TFLite's C library, through Google's NNAPI delegate.

    google_client.py LIBRARY MODEL FOLDER

FOLDER holds each input's bytes as input.N, and gets each output's as output.N.
"""

import ctypes
import sys
from pathlib import Path

library, model_path, folder = ctypes.CDLL(sys.argv[1]), sys.argv[2], Path(sys.argv[3])


def call(name, *arguments):
    function = getattr(library, f"TfLite{name}")
    function.restype = ctypes.c_size_t
    return function(*(ctypes.c_size_t(a) if isinstance(a, int) else a for a in arguments))


def succeed(name, *arguments):
    assert call(name, *arguments) & 0xFFFFFFFF == 0, name


model = call("ModelCreateFromFile", model_path.encode())
options = call("InterpreterOptionsCreate")
call("InterpreterOptionsSetUseNNAPI", options, True)
interpreter = call("InterpreterCreate", model, options)
assert interpreter
succeed("InterpreterAllocateTensors", interpreter)
for index in range(call("InterpreterGetInputTensorCount", interpreter)):
    data = (folder / f"input.{index}").read_bytes()
    tensor = call("InterpreterGetInputTensor", interpreter, index)
    succeed("TensorCopyFromBuffer", tensor, data, len(data))
succeed("InterpreterInvoke", interpreter)
for index in range(call("InterpreterGetOutputTensorCount", interpreter)):
    tensor = call("InterpreterGetOutputTensor", interpreter, index)
    data = ctypes.string_at(call("TensorData", tensor), call("TensorByteSize", tensor))
    (folder / f"output.{index}").write_bytes(data)
call("InterpreterDelete", interpreter)
