"""Runs models through `load_delegate`, in whichever Python runtime is installed.

    python python_app.py MODULE DELEGATE USE_AHWB MODEL...

Prints, for each model, the report and how far the outputs are from those without the delegate.
"""

import ctypes
import importlib
import json
import sys

import numpy as np

module, library, use_ahwb, *paths = sys.argv[1:]
runtime = importlib.import_module(module + ".interpreter")
get_report = ctypes.CDLL(library).TfLiteNeuronDelegateGetReport
get_report.restype, get_report.argtypes = ctypes.c_char_p, [ctypes.c_void_p]


def outputs(path, delegates):
    # XNNPACK is applied after our delegate, as in an app, but is kept out of the reference.
    kinds = runtime.OpResolverType
    kind = kinds.AUTO if delegates else kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = runtime.Interpreter(
        path, experimental_delegates=delegates, experimental_op_resolver_type=kind
    )
    port = interpreter.get_input_details()[0]
    for batch in (1, 5, 2) if port["shape_signature"][0] < 0 else (1, 1):
        shape = (batch, *port["shape"][1:])
        interpreter.resize_tensor_input(port["index"], shape)
        interpreter.allocate_tensors()
        low, high = (-1, 1) if port["dtype"] == np.float32 else (0, 100)
        x = np.random.RandomState(batch).uniform(low, high, shape)
        interpreter.set_tensor(port["index"], x.astype(port["dtype"]))
        interpreter.invoke()
        for output in interpreter.get_output_details():
            yield interpreter.get_tensor(output["index"]).astype(float)


results = []
for path in paths:
    delegate = runtime.load_delegate(library, {"use_ahwb": use_ahwb, "strict": True})
    ours, plain = list(outputs(path, [delegate])), list(outputs(path, []))
    assert [each.shape for each in ours] == [each.shape for each in plain]
    error = max(np.abs(ours[i] - plain[i]).max() for i in range(len(plain)))
    results.append(
        dict(json.loads(get_report(delegate._get_native_delegate_pointer())), error=error)
    )
print(json.dumps(results))
