"""A month in a lab of three phones, a, b and c, in which seven things happen.

Scripted phones go through it exactly. Virtual phones go through the command, the runner and the
delegate, on the host's clock: for a few nights with larger changes or, when
NEURON_DELEGATE_LONG_TESTS is set, for the whole month, which takes minutes.
"""

import json
import os
from dataclasses import dataclass, replace

import yaml

from neuron_delegate.cli.main import main
from neuron_delegate.errors import DeviceError
from neuron_delegate.measure.record import Outcome
from neuron_delegate.nightly.lab import Phone
from neuron_delegate.nightly.verdict import Verdict
from neuron_delegate.toolchain.cache import sha256
from neuron_delegate.virtual.phone import VirtualPhone
from neuron_delegate.virtual.profile import load_profile
from tests.support.adbd import AdbPhone


@dataclass(frozen=True)
class Story:
    nights: int = 30
    runs: int = 5
    threshold: int = 5  # This and the next two are in percent.
    step_size: int = 10
    drift_size: int = 1
    step: int = 8  # On a. These are nights; a's events are accepted at once.
    firmware: int = 20  # On a.
    hot: int = 4  # On b.
    drift: int = 18  # On b, from then on.
    wrong: int = 6  # On c, as are the rest.
    lost_op: int = 12
    unplugged: int = 16

    def cost(self, night, phone):
        """Of that night's code, in percent."""
        drifted = self.drift_size * max(0, night - self.drift + 1)
        return 100 + {"a": self.step_size * (night >= self.step), "b": drifted, "c": 0}[phone]

    def check(self, said):
        """`said` has the verdicts by night and phone."""
        drifted = {(x, "b"): self.cost(x, "b") - 100 for x in range(1, self.nights + 1)}
        events = {
            **{(1, phone): Verdict.NEW_BASELINE for phone in "abc"},
            **{key: Verdict.SLOWER for key in drifted if drifted[key] >= 1.6 * self.threshold},
            (self.step, "a"): Verdict.SLOWER,
            (self.firmware, "a"): Verdict.FIRMWARE_CHANGE,
            (self.hot, "b"): Verdict.INCONCLUSIVE,
            (self.wrong, "c"): Verdict.WRONG_OUTPUT,
            (self.lost_op, "c"): Verdict.LOST_DELEGATION,
            (self.unplugged, "c"): Verdict.LAB_FAULT,
        }
        assert {key: said[key] for key in events} == events
        rest = said.keys() - events
        quiet = [said[key] for key in rest if drifted.get(key, 0) < 0.7 * self.threshold]
        assert set(quiet) <= {Verdict.UNCHANGED, Verdict.INCONCLUSIVE}
        assert quiet.count(Verdict.UNCHANGED) >= 0.8 * len(quiet)


MONTH = Story()
FEW_DAYS = Story(
    5, 3, 40, 100, 30, step=2, firmware=4, hot=2, drift=3, wrong=2, lost_op=3, unplugged=4
)


def revision(night):
    return f"{night:012x}"


def test_scripted_phones(bench):
    story, said = MONTH, {}
    for phone in "abc":
        one = replace(bench, cell=replace(bench.cell, phone=Phone(device=phone)), code={})
        for night in range(1, story.nights + 1):
            code = {
                (story.wrong, "c"): {"outcome": Outcome.WRONG},
                (story.lost_op, "c"): {"nodes_on_cpu": 1},
            }.get((night, phone), {})
            one.phone = {
                (story.hot, "b"): {"cost": 1.3, "hot": True},
                (story.unplugged, "c"): {"outcome": Outcome.LOST},
                **{(x, "a"): {"cost": 1.15, "firmware": "v2"} for x in range(story.firmware, 31)},
            }.get((night, phone), {})
            try:
                result = one.night(revision(night), cost=story.cost(night, phone) / 100, **code)
                said[night, phone] = result.verdict
            except DeviceError:
                said[night, phone] = Verdict.LAB_FAULT
            if phone == "a" and night in (story.step, story.firmware):
                one.accept()
    story.check(said)


# Each night's build is the real one behind this script, which changes what the delegate is asked
# to do on each phone. The phones' profiles say what comes of that.
RUNNER = """#!/bin/sh
case "$1$(getprop ro.serialno)" in
  protocol*a) set -- "$@" "option=compile_options=--mdla-bw {a}" ;;
  protocol*b) set -- "$@" "option=compile_options=--mdla-bw {b}" ;;
  protocol*c) set -- "$@" {c} ;;
esac
exec '{runner}' "$@"
"""


def nights_build(build, folder, story, night):
    broken = {story.wrong: "compile_options=--dual-vpu", story.lost_op: "cpu_ops=RESHAPE"}
    costs = {phone: story.cost(night, phone) for phone in "ab"}
    c = f"option={broken[night]}" if night in broken else ""
    made = build.copy_to(folder)
    made.runner.write_text(RUNNER.format(**costs, c=c, runner=build.runner))
    files = made.files | {made.runner.name: sha256(made.runner)}
    replace(made, id=f"night{night}", revision=revision(night), files=files).save()
    return folder


def profile(folder, serial, scale=1, **more):
    effects = [{"when": f"--mdla-bw {cost}", "latency": cost / 100} for cost in range(101, 201)]
    # Long inferences, so that a busy host's delays are small beside them.
    timing = {"overhead_us": 20_000, "scale": scale, "drift": 0.003, "warm_up": 0}
    path = folder / f"{serial}.yaml"
    fields = {"extends": "d1300", "serial": serial, "timing": timing | {"effects": effects}}
    path.write_text(yaml.safe_dump(fields | more))
    return path


def test_virtual_phones(build, tmp_path, monkeypatch, capsys):
    def nightly(*arguments):
        status = main(["nightly", "--out", str(tmp_path / "out"), "--json", *map(str, arguments)])
        return status, json.loads(capsys.readouterr().out)

    story = MONTH if os.environ.get("NEURON_DELEGATE_LONG_TESTS") else FEW_DAYS
    lab = tmp_path / "lab.yaml"
    lab.write_text(f"""
        phones:
          - device: virtual:a.yaml
          - device: virtual:b.yaml
          - {{name: c, device: "{AdbPhone.serial}"}}
        effort: {{runs: {story.runs}, inferences: {story.runs * 2}, cool_down_s: 0}}
        thresholds: {{latency: {story.threshold}, startup: 1000}}  # Start-up is the host's.
    """)
    miscompiles = profile(tmp_path, "c", faults=[{"when": "--dual-vpu", "does": "wrong"}])
    updated = {"scale": 1.15, "properties": {"ro.build.fingerprint": "updated"}}
    hot = {"thermal": {"ambient_c": 38, "throttle_c": 30, "slowdown_per_c": story.threshold / 200}}
    cells, statuses = {}, {}
    with (
        VirtualPhone(load_profile(str(miscompiles)), build.virtual_libraries) as virtual,
        AdbPhone(virtual.env) as c,
    ):
        for name, value in c.env.items():
            monkeypatch.setenv(name, value)
        for night in range(1, story.nights + 1):
            profile(tmp_path, "a", **(updated if night >= story.firmware else {}))
            profile(tmp_path, "b", **(hot if night == story.hot else {}))
            c.cut_link() if night == story.unplugged else c.plug_in()
            folder = nights_build(build, tmp_path / "build", story, night)
            statuses[night], report = nightly("--config", lab, "--build", folder)
            cells |= {(night, cell["name"][0]): cell for cell in report["cells"]}
            if night in (story.step, story.firmware):
                nightly("--accept", night, "--cell", "a/*", "--why", "expected")

    story.check({key: cell["verdict"] for key, cell in cells.items()})
    assert [statuses[night] for night in (1, story.step, story.lost_op)] == [0, 1, 1]
    assert "hot" in cells[story.hot, "b"]["reason"]
    assert "RESHAPE" in cells[story.lost_op, "c"]["reason"]
    blame = cells[story.step, "a"]["blame"]
    assert (blame["last_good"], blame["first_bad"]) == tuple(
        map(revision, (story.step - 1, story.step))
    )
