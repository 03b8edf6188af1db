"""Models as TensorFlow's real converter writes them."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from neuron_delegate.model.file import Model
from tests.support.needs import need

# With 8-bit arithmetic, correct kernels round differently from layer to layer.
TOLERANCES = {
    "segmenter-int8": 0.02,
    "segmenter-float16": 1e-5,
    "transformer-float32": 1e-5,
    "transformer-dynamic": 0.03,
    "recurrent-float32": 1e-5,
}


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    need(importlib.util.find_spec("tensorflow"), "the `tensorflow` extra is not installed")
    folder = tmp_path_factory.mktemp("converted")
    script = Path(__file__).with_name("convert.py")
    subprocess.run([sys.executable, script, folder, *TOLERANCES], check=True)
    return folder


@pytest.mark.parametrize("runtime", ["neuron-9", "neuron-5", "nnapi-8"])
@pytest.mark.parametrize("name", TOLERANCES)
def test_a_converted_model_is_delegated_whole_and_agrees(converted, on, name, runtime):
    path = converted / f"{name}.tflite"
    random = np.random.default_rng(1)
    inputs = [random.random(each.shape, np.float32) for each in Model.load(path).inputs]
    result = on(runtime).run(path.read_bytes(), [inputs])
    result.assert_delegated()
    result.assert_agrees(TOLERANCES[name])
