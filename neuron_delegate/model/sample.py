"""A small MobileNet-like classifier with seeded weights, for when no model is named."""

from pathlib import Path

import numpy as np

from neuron_delegate.model.builder import ModelBuilder, options
from neuron_delegate.paths import cached_file

_SIZE = 128
_CLASSES = 100
_BLOCKS = ((32, 1), (64, 2), (64, 1), (128, 2), (128, 1), (256, 2), (256, 1))  # Channels, stride.
_SAME, _VALID, _RELU6 = 0, 1, 3
_RELU6_SCALE = 6 / 255
_WEIGHT_DEVIATION = 40  # In quantization steps.


class _Network:
    """An int8 network with per-channel weights, scaled so that the signal survives each layer."""

    def __init__(self) -> None:
        self.builder = ModelBuilder()
        self._random = np.random.default_rng(0)
        self.size, self.channels, self._scale = _SIZE, 3, 1 / 64
        shape = (1, _SIZE, _SIZE, 3)
        self.last = self.builder.tensor(shape, np.int8, scale=self._scale, name="image")

    def convolve(self, channels: int, window: int, stride: int, depthwise: bool = False) -> None:
        shape = (1, window, window, channels)
        if not depthwise:
            shape = (channels, window, window, self.channels)
        steps = self._random.normal(0, _WEIGHT_DEVIATION, shape).round().clip(-127, 127)
        deviation = np.sqrt(2 * channels / steps.size) * self._random.uniform(0.9, 1.1, channels)
        scales = (deviation / _WEIGHT_DEVIATION).astype(np.float32)
        inputs = [
            self.last,
            self.builder.constant(steps, np.int8, scale=scales, axis=3 if depthwise else 0),
            self.builder.constant(np.zeros(channels), np.int32, scale=scales * self._scale),
        ]
        self._activation(self.size // stride, channels)
        fields = {"padding": _SAME, "strideW": stride, "strideH": stride}
        fields["fusedActivationFunction"] = _RELU6
        if depthwise:
            params = options("DepthwiseConv2D", depthMultiplier=1, **fields)
            self.builder.op("DEPTHWISE_CONV_2D", inputs, [self.last], params, version=3)
        else:
            self.builder.op("CONV_2D", inputs, [self.last], options("Conv2D", **fields), version=3)

    def pool(self) -> None:
        source, window = self.last, {"filterWidth": self.size, "filterHeight": self.size}
        self._activation(1, self.channels)
        params = options("Pool2D", padding=_VALID, strideW=1, strideH=1, **window)
        self.builder.op("AVERAGE_POOL_2D", [source], [self.last], params, version=2)

    def _activation(self, size: int, channels: int) -> None:
        self.size, self.channels, self._scale = size, channels, _RELU6_SCALE
        shape = (1, size, size, channels)
        self.last = self.builder.tensor(shape, np.int8, scale=self._scale, zero_point=-128)


def sample_model() -> Path:
    network = _Network()
    image = network.last
    network.convolve(16, window=3, stride=2)
    for channels, stride in _BLOCKS:
        network.convolve(network.channels, window=3, stride=stride, depthwise=True)
        network.convolve(channels, window=1, stride=1)
    network.pool()
    network.convolve(_CLASSES, window=1, stride=1)
    builder, shape = network.builder, (1, _CLASSES)
    scores = builder.tensor(shape, np.int8, scale=_RELU6_SCALE, zero_point=-128, name="scores")
    builder.op("RESHAPE", [network.last, builder.constant(shape, np.int32)], [scores])
    return cached_file("sample_mobilenet.tflite", builder.finish([image], [scores]))
