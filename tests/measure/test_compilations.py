"""Compiling several configurations at once, through the runner and the delegate."""

import os
from unittest import mock

import pytest

from neuron_delegate.measure.record import Config, Outcome, Plan
from neuron_delegate.measure.setup import Setup
from neuron_delegate.measure.workload import Workload
from neuron_delegate.virtual.phone import VirtualPhone
from neuron_delegate.virtual.profile import load_profile
from neuron_delegate.virtual.schema import Fault
from tests.support.adbd import AdbPhone
from tests.support.firmware import BOTH

REUSING = Plan(runs=1, reuse_compilation=True, pause_s=0)


def flagged(*flags):
    return [Config("neuron", {"compile_options": each}) for each in flags]


@pytest.fixture
def phone(build):
    with VirtualPhone(load_profile("d1300"), build.virtual_libraries) as virtual:
        yield virtual


@pytest.fixture
def over_adb(phone):
    with (
        AdbPhone(phone.env) as adb,
        mock.patch.dict(os.environ, adb.env),
        Setup([adb.serial]).rig(Workload.load(None)) as rig,
    ):
        rig.measure(Config("neuron"), REUSING)
        yield adb, rig


@pytest.mark.parametrize("profile", BOTH)
def test_what_was_compiled_together_is_measured_from_the_cache(build, profile):
    *configs, other = flagged("--opt-bw", "--opt 3", "--num-mdla 2", "--opt 1")
    with Setup([f"virtual:{profile}"]).rig(Workload.load(None)) as rig:
        rig.measure(Config("neuron"), REUSING)
        assert all(rig.precompile(configs, 120))
        results = [rig.measure(each, REUSING) for each in (*configs, other)]
    assert [each.from_cache for each in results] == [True, True, True, False]
    assert all(each.counts and each.accuracy.passed for each in results)


@pytest.mark.parametrize("profile", BOTH)
def test_a_kept_compilation_tells_where_each_node_runs(build, profile):
    config = Config("neuron", {"cpu_nodes": "3"})
    with Setup([f"virtual:{profile}"]).rig(Workload.load(None)) as rig:
        assert rig.from_cache(config) == config
        _, compiled = rig.prepare_signatures(config)
        rig.measure(config, REUSING)
        _, cached = rig.prepare_signatures(rig.from_cache(config))
    assert (bool(cached.cache_hits), cached.cache_misses) == (True, 0)
    assert cached.subgraphs == compiled.subgraphs


@pytest.mark.parametrize(
    "fault",
    [
        Fault(does="abort", when=("--opt-bw",), at="compile"),
        Fault(does="fail", when=("--opt-bw",), at="compile"),
        Fault(does="fail", operation="AVERAGE_POOL_2D", at="compile"),
    ],
    ids=["crash", "dropped option", "blamed node"],
)
def test_a_failure_among_other_compiles_is_not_remembered(phone, over_adb, fault):
    _, rig = over_adb
    phone.set_faults([fault])
    configs = flagged("--opt-bw", "--opt 3")
    assert [bool(each) for each in rig.precompile(configs, 120)] == [False, not fault.operation]
    phone.set_faults([])
    result = rig.measure(configs[0], REUSING)
    assert (result.outcome, result.from_cache) == (Outcome.OK, False)
    assert (result.nodes_on_cpu, result.dropped) == (0, ("execution_preference",))


def test_a_compile_that_hangs_leaves_no_process_on_the_phone(phone, over_adb):
    adb, rig = over_adb
    phone.set_faults([Fault(does="hang", when=("--opt-bw",), at="compile")])
    assert rig.precompile(flagged("--opt-bw", "--opt 3"), 2) == [None, None]
    assert not [each for each in adb.processes() if "neuron_runner" in str(each)]


def test_cores_and_memory_limit_the_jobs(over_adb):
    _, rig = over_adb
    assert rig.compile_jobs(each_kb=1) == min(4, os.cpu_count())
    assert rig.compile_jobs(each_kb=1 << 40) == 1
