import socket
import subprocess
import sys
import threading

import pytest

from neuron_delegate.device import adb_server, shell
from neuron_delegate.device.select import open_devices
from neuron_delegate.errors import DeviceError, InputError
from tests.support.cli import cli, cli_json


@pytest.fixture
def loopback(monkeypatch, tmp_path):
    """A port of ours, named as the adb server. Starting any other server leaves a trace."""
    stub = tmp_path / "adb"
    stub.write_text(f'#!/bin/sh\ntouch "{tmp_path}/started"')
    stub.chmod(0o755)
    monkeypatch.setenv("ADBUTILS_ADB_PATH", str(stub))
    for name in ("ADB_SERVER_SOCKET", "ANDROID_ADB_SERVER_ADDRESS", "ANDROID_SERIAL"):
        monkeypatch.delenv(name, raising=False)
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ANDROID_ADB_SERVER_HOST", "127.0.0.1")
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(listener.getsockname()[1]))
        yield listener
    assert not (tmp_path / "started").exists()


def serve(listener, replies):
    """Answers the requests that concern no ready phone, for states that adbd cannot be put in."""

    def answer():
        for _ in replies:
            with listener.accept()[0] as connection, connection.makefile("rb") as stream:
                reply = replies[stream.read(int(stream.read(4), 16)).decode()].encode()
                connection.sendall(b"OKAY%04x%b" % (len(reply), reply))

    listener.listen()
    threading.Thread(target=answer, daemon=True).start()


def test_phones_that_are_not_ready_are_listed_with_what_to_do(loopback):
    states = "A\tunauthorized\nB\toffline\nC\tno permissions (user not in plugdev)\nD\tdevice\n"
    serve(loopback, {"host:devices": states, "host-serial:D:features": ""})
    rows = [tuple(each.values()) for each in cli_json("devices")["devices"]]
    assert [row[:2] for row in rows] == [
        ("A", "unauthorized"),
        ("B", "offline"),
        ("C", "no permissions"),
        ("D", "unusable"),
    ]
    for row, hint in zip(rows, ("USB debugging", "plug it", "udev", "--device local"), strict=True):
        assert hint in row[2]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], r"(?s)no Dimensity 1300 phone is ready\nA1 is unauthorized.*--device virtual"),
        (["a1"], "A1 is unauthorized: unlock"),
        (["B2"], "B2 is not attached; adb lists A1"),
    ],
)
def test_a_missing_phone_is_explained(loopback, names, message):
    serve(loopback, {"host:devices": "A1\tunauthorized\n"})
    with pytest.raises(DeviceError, match=message), open_devices(names, "d1300"):
        pass


def test_no_server_is_started_in_place_of_a_named_one(loopback):
    done = cli("devices", status=3)
    assert (
        f"cannot reach the adb server at tcp:127.0.0.1:{loopback.getsockname()[1]}" in done.stderr
    )


def test_a_server_that_never_answers_runs_out_of_time(loopback, monkeypatch):
    monkeypatch.setattr(adb_server, "CONNECT_S", 0.2)
    loopback.listen()
    with pytest.raises(DeviceError, match="timeout"), open_devices([], None):
        pass


def test_a_malformed_server_name_is_bad_input(loopback):
    done = cli("devices", status=2, env={"ANDROID_ADB_SERVER_PORT": "50 37"})
    assert "must be a port number" in done.stderr
    done = cli("devices", status=2, env={"ADB_SERVER_SOCKET": "lab-host"})
    assert "expected tcp:HOST:PORT" in done.stderr


def test_soc_never_selects_another_chip_unnoticed(phone, android, caplog):
    android.set_properties({"ro.soc.model": "MT6893Z_Z/CZA"})
    with open_devices([], "Dimensity 1300") as (device,):
        assert (device.name, device.info.serial, device.virtual) == (phone.serial, "A1", False)
    assert not caplog.text

    android.set_properties({"ro.soc.model": "MT6891"})
    with open_devices([], "d1300"):
        assert "is not a Dimensity 1300 but has the same platform" in caplog.text
        assert "Dimensity 1100 (ro.soc.model=MT6891" in caplog.text

    android.set_properties({"ro.board.platform": "mt6983"})
    with pytest.raises(DeviceError, match="Dimensity 9000"), open_devices([], "d1300"):
        pass
    for name in (phone.serial, "local"):
        with (
            pytest.raises(InputError, match="is not a Dimensity 1300"),
            open_devices([name], "d1300"),
        ):
            pass


def test_a_phone_is_listed_with_its_chip_and_the_evidence(phone, android):
    android.set_properties({"ro.soc.model": "MT6893"})
    assert "Dimensity 1300 or Dimensity 1200" in cli("devices").stdout
    (row,) = cli_json("devices")["devices"]
    assert (row["name"], row["state"], row["socs"]) == (phone.serial, "ready", ["d1300", "d1200"])
    assert row["evidence"] == ["ro.soc.model=MT6893", "ro.board.platform=mt6893"]


def test_one_device_cannot_be_named_twice():
    with pytest.raises(InputError, match="same device"), open_devices(["local", "LOCAL"], None):
        pass


def test_virtual_phones_are_private_to_their_opener(build, monkeypatch):
    monkeypatch.setenv(shell.LOCK_WAIT_VARIABLE, "0")
    names = ["virtual", "Virtual:Dimensity 9000"]
    with open_devices(names, "MT6983") as (one, two), open_devices(names[:1], "d9000") as (three,):
        assert one.info.serial == three.info.serial != two.info.serial
        with one.reserve(), two.reserve(), three.reserve():
            assert (two.virtual, two.info.soc, two.info.target) == (True, "mt6983", "host")
            assert two.sensors().throttled is False


@pytest.mark.parametrize(
    ("system", "target"),
    [
        (("Linux", "aarch64", "arm64-v8a"), "android-arm64"),
        (("Linux", "aarch64", "armeabi-v7a"), "android-armeabi-v7a"),
        (("Linux", "x86_64", "x86_64"), "android-x86_64"),
        (("Linux", "aarch64", None), "linux-arm64"),
        (("Linux", "x86_64", None), "host"),
    ],
)
def test_the_target_follows_the_system_and_its_abi(monkeypatch, system, target):
    monkeypatch.setattr(shell.platform, "machine", lambda: "x86_64")
    assert shell._target(*system) == target


def test_adbutils_is_imported_only_for_adb():
    code = """import sys
from neuron_delegate.cli.main import main
sys.exit(main(["devices", "--device", "local"]) or "adbutils" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)
