import pytest

from neuron_delegate.tune.space import Space

SMALL_SPACE = """
backend: neuron
parameters:
  execution_preference: {values: [unset, sustained_speed]}
  opt: {flag: --opt, values: [unset, 3]}
  opt_bw: {flag: --opt-bw}
  opt_aggressive: {flag: --opt-aggressive}
  fc_to_conv: {flag: --fc-to-conv}
"""


@pytest.fixture(scope="session")
def space_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("space") / "space.yaml"
    path.write_text(SMALL_SPACE)
    return path


@pytest.fixture(scope="session")
def space(space_file):
    return Space.load(space_file)
