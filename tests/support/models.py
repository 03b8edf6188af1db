"""Tiny models for tests of everything but the ops."""

import numpy as np

from neuron_delegate.model.builder import ModelBuilder, options


def adder(path, shape=(1, 4), names=("a", "b"), op="ADD"):
    builder = ModelBuilder()
    inputs = [builder.tensor(shape, name=name) for name in names]
    total = builder.tensor(shape, name="sum")
    builder.op(op, inputs, [total], options("Add") if op == "ADD" else None)
    path.write_bytes(builder.finish(inputs, [total]))
    return path


def lookup(path, rows=7):
    builder = ModelBuilder()
    ids, flat = builder.tensor((1, 50), np.int32, name="ids"), builder.tensor((50,), np.int32)
    found = builder.tensor((50, 2))
    builder.op("RESHAPE", [ids, builder.constant([50], np.int32)], [flat])
    table = builder.constant(np.arange(rows * 2).reshape(rows, 2), np.float32)
    builder.op("GATHER", [table, flat], [found], options("Gather"))
    path.write_bytes(builder.finish([ids], [found]))
    return path
