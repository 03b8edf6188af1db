"""Runs models with and without the delegate, in a process that sees a virtual phone.

Reads pickled requests from standard input. It imports nothing of the project, and works with any
TFLite package for Python.
"""

import ctypes
import importlib
import json
import pickle
import sys

import numpy as np


def run(model, runs, delegates, resolver="BUILTIN_WITHOUT_DEFAULT_DELEGATES"):
    interpreter = tflite.Interpreter(
        model_content=model,
        experimental_delegates=delegates,
        experimental_op_resolver_type=tflite.OpResolverType[resolver],
    )
    interpreter.allocate_tensors()
    answers = []
    for inputs in runs:
        for details, content in zip(interpreter.get_input_details(), inputs):  # noqa: B905
            array = np.frombuffer(content, details["dtype"]).reshape(details["shape"])
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
        for details in interpreter.get_output_details():
            array = interpreter.get_tensor(details["index"])
            answers.append(
                (array.tobytes(), array.dtype.name, array.shape, details["quantization"][0])
            )
    return answers


def serve(model, runs, options, xnnpack):
    expected = run(model, runs, [], "AUTO") if xnnpack else run(model, runs, [])
    delegate = tflite.load_delegate(sys.argv[2], options)
    actual = run(model, runs, [delegate])
    return expected, actual, json.loads(report(delegate._get_native_delegate_pointer()))


if __name__ == "__main__":
    tflite = importlib.import_module(f"{sys.argv[1]}.interpreter")
    report = ctypes.CDLL(sys.argv[2]).TfLiteNeuronDelegateGetReport
    report.argtypes, report.restype = [ctypes.c_void_p], ctypes.c_char_p
    while sys.stdin.buffer.peek(1):
        try:
            reply = serve(*pickle.load(sys.stdin.buffer))
        except (RuntimeError, ValueError) as error:
            reply = str(error)
        pickle.dump(reply, sys.stdout.buffer)
        sys.stdout.buffer.flush()
