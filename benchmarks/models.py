"""Generated models of any size."""

import numpy as np

from neuron_delegate.model.builder import ModelBuilder, options

# Nodes and width.
TINY = (1, 4)
LARGE = (5000, 123)  # 305 MB.


def dense_chain(nodes: int, width: int) -> bytes:
    """Fully connected layers that only rotate, so that the signal survives any number of them."""
    builder, random = ModelBuilder(), np.random.default_rng(0)
    first = last = builder.tensor((1, width))
    rotation = np.linalg.qr(random.normal(size=(width, width)))[0].astype(np.float32)
    for _ in range(nodes):
        weights, bias = random.permutation(rotation), np.zeros(width, np.float32)
        inputs = [last, builder.constant(weights), builder.constant(bias)]
        last = builder.tensor((1, width))
        builder.op("FULLY_CONNECTED", inputs, [last], options("FullyConnected"))
    return builder.finish([first], [last])
