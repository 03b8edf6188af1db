#!/usr/bin/env -S sh -c 'exec "${0%/*}/../tools/python.py" "$0" "$@"'
"""Runs Android's NNAPI test vectors on the virtual phone, through both C interfaces.

    benchmarks/conformance.py VECTORS [--json]

A case passes when both NNAPI and Neuron give Android's answer, within Android's tolerances.
"""

import argparse
import contextlib
import ctypes
import gzip
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from neuron_delegate.cli.output import Output
from neuron_delegate.model.types import Array
from neuron_delegate.toolchain.build import ensure_built
from neuron_delegate.virtual.phone import VirtualPhone
from neuron_delegate.virtual.profile import load_profile

Case = dict[str, Any]

# No TFLite operation becomes one of these, so the virtual phone does not compute them.
NEVER_EMITTED = {
    "AXIS_ALIGNED_BBOX_TRANSFORM",
    "BOX_WITH_NMS_LIMIT",
    "GENERATE_PROPOSALS",
    "HEATMAP_MAX_KEYPOINT",
    "RANDOM_MULTINOMIAL",
    "ROI_ALIGN",
    "ROI_POOLING",
}
LIBRARIES = {"ANeuralNetworks": "libneuralnetworks.so", "Neuron": "libneuronusdk_adapter.mtk.so"}
_DTYPES = dict(enumerate("fiIfiB?he?ebHbb"))  # NumPy's letter for each operand type.
_HALF_TOLERANCE = 5 * 2**-10


class OperandType(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_uint32),
        ("dimensions", ctypes.POINTER(ctypes.c_uint32)),
        ("scale", ctypes.c_float),
        ("zero_point", ctypes.c_int32),
    )


class _ChannelScales(ctypes.Structure):
    _fields_ = (
        ("dimension", ctypes.c_uint32),
        ("count", ctypes.c_uint32),
        ("scales", ctypes.POINTER(ctypes.c_float)),
    )


class CallError(Exception):
    def __init__(self, name: str, result: int) -> None:
        super().__init__(f"{name} returned {result}")
        self.name, self.result = name, result


def counted(kind: Any, values: Sequence[Any]) -> tuple[int, Any]:
    """A count and a C array, which is null if it is empty."""
    return len(values), (kind * len(values))(*values) if values else None


def sized(array: Array | None) -> tuple[ctypes.c_void_p, ctypes.c_size_t]:
    """An array's address and length; null and 0 for none."""
    address, length = (
        (0, 0) if array is None or not array.size else (array.ctypes.data, array.nbytes)
    )
    return ctypes.c_void_p(address), ctypes.c_size_t(length)


class Client(contextlib.ExitStack):
    """Calls one runtime. On leaving it frees what it has made, newest first."""

    def __init__(self, libraries: Path, prefix: str) -> None:
        super().__init__()
        self._library, self._prefix = ctypes.CDLL(str(libraries / LIBRARIES[prefix])), prefix

    def call(self, name: str, *arguments: object) -> None:
        if result := getattr(self._library, self._prefix + name)(*arguments):
            raise CallError(name, result)

    def get(self, kind: Any, name: str, *arguments: object) -> Any:
        """Calls a function whose last parameter is for its answer."""
        answer = kind()
        self.call(name, *arguments, ctypes.byref(answer))
        return answer

    def create(self, name: str, *arguments: object) -> Any:
        handle = self.get(ctypes.c_void_p, name, *arguments)
        free = getattr(self._library, f"{self._prefix}{name.split('_')[0]}_free")
        self.callback(free, handle)
        return handle

    def model(self, case: Case) -> Any:
        constants: list[Array | None] = []
        self.callback(constants.clear)  # Large ones are borrowed until the model is freed.
        model = self.create("Model_create")
        for index, operand in enumerate(case["operands"]):
            dimensions = counted(ctypes.c_uint32, operand["dimensions"])
            kind = OperandType(
                operand["type_code"], *dimensions, operand["scale"], operand["zero_point"]
            )
            self.call("Model_addOperand", model, ctypes.byref(kind))
            if scales := operand["channel_scales"]:
                channels = _ChannelScales(operand["channel_dim"], *counted(ctypes.c_float, scales))
                self.call(
                    "Model_setOperandSymmPerChannelQuantParams",
                    model,
                    index,
                    ctypes.byref(channels),
                )
            if operand["lifetime"] in ("constant", "no_value"):
                constants.append(_array(operand, operand["value"]))
                self.call("Model_setOperandValue", model, index, *sized(constants[-1]))
        for operation in case["operations"]:
            self.call("Model_addOperation", model, operation["code"], *_ports(operation))
        self.call("Model_identifyInputsAndOutputs", model, *_ports(case))
        self.call("Model_relaxComputationFloat32toFloat16", model, case["relaxed"])
        self.call("Model_finish", model)
        return model

    def execution(self, case: Case, compilation: Any) -> tuple[Any, list[Array]]:
        """A bound execution, and the arrays that it writes."""
        operands = case["operands"]
        pairs = zip(case["inputs"], case["input_values"], strict=True)
        inputs = [_array(operands[index], values) for index, values in pairs]
        outputs = [
            np.zeros(operands[index]["dimensions"], _dtype(operands[index]))
            for index in case["outputs"]
        ]
        self.callback(lambda: (inputs, outputs))  # They must outlive the execution.
        execution = self.create("Execution_create", compilation)
        for name, arrays in (("Execution_setInput", inputs), ("Execution_setOutput", outputs)):
            for position, array in enumerate(arrays):
                self.call(name, execution, position, None, *sized(array))
        return execution, outputs

    def run(self, case: Case) -> list[Array]:
        """The outputs from the first device, in the shapes that the runtime reports."""
        device = self.get(ctypes.c_void_p, "_getDevice", 0)
        compilation = self.create(
            "Compilation_createForDevices", self.model(case), ctypes.byref(device), 1
        )
        self.call("Compilation_finish", compilation)
        execution, outputs = self.execution(case, compilation)
        self.call("Execution_compute", execution)
        for position, output in enumerate(outputs):
            if rank := self.get(
                ctypes.c_uint32, "Execution_getOutputOperandRank", execution, position
            ).value:
                name = "Execution_getOutputOperandDimensions"
                outputs[position] = output.reshape(
                    self.get(ctypes.c_uint32 * rank, name, execution, position)
                )
        return outputs


def _dtype(operand: Case) -> str:
    return _DTYPES.get(operand["type_code"], "u1")  # An extension's type is plain bytes.


def _array(operand: Case, values: list[Any] | None) -> Array | None:
    return None if values is None else np.array(values, _dtype(operand))


def _ports(holder: Case) -> tuple[Any, ...]:
    return *counted(ctypes.c_uint32, holder["inputs"]), *counted(ctypes.c_uint32, holder["outputs"])


def _tolerances(case: Case, operand: Case) -> tuple[float, float]:
    if "FLOAT" not in operand["type"]:
        # Android allows 32-bit integers a step too, which would pass an index that is off by one.
        return int("QUANT" in operand["type"]), 0
    if case["relaxed"] or any(each["type"] == "TENSOR_FLOAT16" for each in case["operands"]):
        return _HALF_TOLERANCE, _HALF_TOLERANCE
    return 1e-5, 5 * 2**-23


def complaint(client: Client, case: Case) -> str | None:
    """How a runtime fails a case; None if it passes."""
    try:
        with client:
            outputs = client.run(case)
    except CallError as error:
        return None if case["expect_failure"] else str(error)
    if case["expect_failure"]:
        return "it ran, but must be refused"
    for index, output, values in zip(
        case["outputs"], outputs, case["expected_outputs"], strict=True
    ):
        operand = case["operands"][index]
        if (expected := _array(operand, values)) is None:
            continue
        if list(output.shape) != operand["dimensions"]:
            return f"operand {index} has shape {output.shape}"
        absolute, relative = _tolerances(case, operand)
        actual, wanted = output.ravel().astype(np.float64), expected.astype(np.float64)
        if not np.allclose(actual, wanted, relative, absolute):
            return f"operand {index} is off by {np.abs(actual - wanted).max():g}"
    return None


def read_cases(vectors: Path) -> list[Case]:
    path = vectors / "vectors.jsonl.gz" if vectors.is_dir() else vectors
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def judge(phone: VirtualPhone, cases: Iterable[Case]) -> dict[str, Any]:
    clients = {prefix: Client(phone.libraries, prefix) for prefix in LIBRARIES}
    passed, skipped, failures = 0, 0, {}
    for case in cases:
        if any(operation["name"] in NEVER_EMITTED for operation in case["operations"]):
            skipped += 1
            continue
        for prefix, client in clients.items():
            if reason := complaint(client, case):
                refusals = [call.error for call in phone.calls() if call.error]
                failures[case["name"]] = "; ".join([f"{prefix}: {reason}", *refusals])
        passed += case["name"] not in failures
        phone.clear()
    return {"passed": passed, "failed": len(failures), "skipped": skipped, "failures": failures}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("vectors", type=Path, help="vectors.jsonl.gz, or its folder")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    args = parser.parse_args()
    cases = read_cases(args.vectors)
    with VirtualPhone(load_profile("permissive"), ensure_built().virtual_libraries) as phone:
        result = judge(phone, tqdm(cases, unit="case", disable=None))
    lines = [f"{name}: {reason}" for name, reason in result["failures"].items()]
    lines.append("{passed} passed, {failed} failed, {skipped} skipped".format(**result))
    Output(args.json).result(result, "\n".join(lines))
    return int(result["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
