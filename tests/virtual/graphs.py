"""One-operation models in the format of Android's test vectors."""

import contextlib
import ctypes

import numpy as np
import pytest

from benchmarks.conformance import CallError

F32, I32, U8, S8, INT, FLOAT = 3, 4, 5, 14, 1, 0
ADD, CONV_2D, LOGISTIC, MUL, RELU, RESHAPE, SOFTMAX = 0, 3, 14, 18, 19, 22, 25
LOG, QUANTIZE, PACK, GELU_V2 = 60, 72, 103, 109


def operand(code, shape=(), value=None, scale=0.0, zero_point=0):
    return {
        "type_code": code,
        "dimensions": list(shape),
        "scale": scale,
        "zero_point": zero_point,
        "channel_scales": None,
        "lifetime": "input" if value is None else "constant",
        "value": value,
    }


def single(code, inputs, output, values=(), relaxed=False):
    fed = [index for index, each in enumerate(inputs) if each["value"] is None]
    last = [len(inputs)]
    return {
        "operands": [*inputs, output],
        "operations": [{"code": code, "inputs": list(range(len(inputs))), "outputs": last}],
        "inputs": fed,
        "outputs": last,
        "input_values": list(values) or [np.ones(inputs[i]["dimensions"]) for i in fed],
        "relaxed": relaxed,
    }


def adder(addend=1.0, count=64, relaxed=False):
    """Adds a constant, large enough to be borrowed, to 0, 1, 2 and so on."""
    inputs = [operand(F32, [count]), operand(F32, [count], [addend] * count), operand(INT, (), [0])]
    return single(ADD, inputs, operand(F32, [count]), [np.arange(count)], relaxed)


def compiled(client, case, **settings):
    """Settings are named as their setters are: `Preference=3`."""
    compilation = client.create("Compilation_create", client.model(case))
    for name, values in settings.items():
        values = values if isinstance(values, tuple) else (values,)
        client.call(f"Compilation_set{name}", compilation, *values)
    client.call("Compilation_finish", compilation)
    return compilation


def result(client, case, compilation):
    execution, outputs = client.execution(case, compilation)
    client.call("Execution_compute", execution)
    return outputs[0]


def supporters(client, case):
    """The names of the devices that take the operation."""
    model, names = client.model(case), set()
    for index in range(client.get(ctypes.c_uint32, "_getDeviceCount").value):
        device = client.get(ctypes.c_void_p, "_getDevice", index)
        query = "Model_getSupportedOperationsForDevices"
        if client.get(ctypes.c_bool, query, model, ctypes.byref(device), 1):
            names.add(client.get(ctypes.c_char_p, "Device_getName", device).value.decode())
    return names


@contextlib.contextmanager
def refused(phone, name, code, reason):
    with pytest.raises(CallError) as caught:
        yield
    assert (caught.value.name, caught.value.result) == (name, code)
    assert reason in phone.calls(name)[-1].error
    assert reason in phone.log()
