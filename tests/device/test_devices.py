"""What holds on every kind of device, under each shell and set of tools that phones have."""

import json
import os
import sys
import time

import pytest

from neuron_delegate.device.select import open_devices
from neuron_delegate.errors import DeviceError, InputError
from tests.support.adbd import wait_until

AWKWARD = [
    "a b",
    "it's",
    '"quoted"',
    "x; touch pwned",
    "$(touch pwned)",
    "`touch pwned`",
    "-rf",
    "*",
    "a=b",
    "back\\slash {0}",
    "two\nlines",
    "模型 é",
    os.fsdecode(b"latin\xe9"),
]
ECHO = [
    sys.executable,
    "-Ic",
    "import sys, os, json; print(json.dumps([sys.argv[1:], os.environ['V']]))",
]


@pytest.fixture(params=["local", "toybox", "busybox", "gnu"])
def device(request, monkeypatch, tmp_path):
    if request.param == "local":
        monkeypatch.setenv("NEURON_DELEGATE_CACHE", str(tmp_path / "cache"))
        name = "local"
    else:
        name = request.getfixturevalue("attach")(userland=request.param).serial
    with open_devices([name], None) as (opened,), opened.reserve():
        yield opened


def test_arguments_variables_and_file_names_arrive_unchanged(device, tmp_path):
    for words in ([*AWKWARD, ""], ["'; " * 9_000] * 4):  # The second is too long for one request.
        done = device.run([*ECHO, *words], timeout_s=60, env={"V": "".join(AWKWARD)})
        assert json.loads(done.stdout) == [words, "".join(AWKWARD)]

    files = {f"{name}/{name}": tmp_path / name for name in AWKWARD}
    for name, source in files.items():
        source.write_bytes(os.fsencode(name) + bytes(range(256)))
    assert device.push(files) == list(files)
    assert device.push(files) == []
    for name, source in files.items():
        assert device.read(name) == source.read_bytes()
    for name in AWKWARD:
        device.remove(name)
    assert device.run(["ls"], timeout_s=60).stdout == ""
    assert all(source.exists() for source in files.values())


def test_each_ending_is_told_apart(device):
    def ending(script, timeout_s=60):
        done = device.run(["sh", "-c", script], timeout_s=timeout_s)
        return done.status, done.stdout, done.timed_out

    assert ending("echo out; echo err >&2; exit 3") == (3, "out\n", False)
    assert ending("cat; kill -SEGV $$") == (139, "", False)
    assert ending("kill -KILL $$") == (137, "", False)
    assert device.run(["./absent"], timeout_s=60).status == 127

    # Output does not put the deadline off, and ignoring the hang-up does not save a child.
    started = time.monotonic()
    script = "trap '' HUP PIPE; sleep 600 & echo $!; while :; do echo; sleep 0.1; done"
    _, stdout, timed_out = ending(script, timeout_s=2)
    assert timed_out
    assert time.monotonic() - started < 60
    wait_until(lambda: ending(f"cat /proc/{stdout.split()[0]}/cmdline")[1] == "", "it is gone")


def test_bad_requests_are_refused(device):
    for name in ("", ".", "../up", "/absolute"):
        with pytest.raises(InputError, match="does not name a file"):
            device.remove(name)
    with pytest.raises(InputError, match="NUL"):
        device.run(["echo", "a\0b"], timeout_s=60)
    with pytest.raises(InputError, match="environment variable"):
        device.run(["true"], timeout_s=60, env={"a;b": ""})
    with pytest.raises(DeviceError, match=r"cannot read absent.*No such file"):
        device.read("absent")
