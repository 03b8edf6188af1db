"""Finding and installing the NDK, and what Bazel would have it do. No real one is needed."""

import argparse
import functools
import hashlib
import http.server
import io
import json
import os
import platform
import pty
import stat
import subprocess
import sys
import threading
import zipfile
from dataclasses import replace

import pytest

from neuron_delegate.cli import build as command
from neuron_delegate.errors import DeviceError, Error, InputError
from neuron_delegate.paths import ROOT
from neuron_delegate.toolchain import bazel, ndk, targets
from neuron_delegate.toolchain.pins import pins
from tests.support.cli import cli

PROGRAMS = "toolchains/llvm/prebuilt/{}/bin"
LINUX = f"linux-{platform.machine()}"
CLANG = "echo 'Android (12027248, based on r522817) clang version 18.0.1'"


@pytest.fixture(autouse=True)
def empty_cache(request, monkeypatch, tmp_path):
    if "build" not in request.fixturenames:
        monkeypatch.setenv("NEURON_DELEGATE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def make_ndk(script, tmp_path):
    def make(name, revision="27.3.13750724", host=LINUX, clang=CLANG):
        script(f"{name}/{PROGRAMS.format(host)}/clang++", clang)
        properties = f"Pkg.Desc = Android NDK\nPkg.Revision = {revision}\n"
        (tmp_path / name / "source.properties").write_text(properties)
        return tmp_path / name

    return make


def test_the_flag_comes_before_the_variable_and_that_before_the_sdk(make_ndk, monkeypatch):
    make_ndk("sdk/ndk/9.0.1", "9.0.1")
    make_ndk("sdk/ndk/26.1.1", "26.1.1")
    sdk = make_ndk("sdk/ndk/26.10.0", "26.10.0").parent.parent
    (sdk / "ndk" / "29.0.0").mkdir()  # What a cancelled download leaves.
    monkeypatch.setenv("ANDROID_HOME", str(sdk))
    assert ndk.find().revision == "26.10.0"
    monkeypatch.setenv("ANDROID_NDK_HOME", str(make_ndk("named", "25.2.9519653")))
    assert ndk.find().revision == "25.2.9519653"
    assert ndk.find(make_ndk("flag", "28.0.1-beta1")).revision == "28.0.1-beta1"


def test_a_mac_uses_the_one_folder_that_the_ndk_has_for_it(make_ndk, monkeypatch):
    folder = make_ndk("ndk", host="darwin-x86_64")
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    assert ndk.find(folder).programs == folder / PROGRAMS.format("darwin-x86_64")


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ({"revision": "23.1.7779620"}, "too old"),
        ({"revision": ""}, "is not an NDK"),
        ({"host": "windows-x86_64"}, "no compiler for this machine"),
        ({"clang": "exit 126"}, "does not run"),
    ],
)
def test_a_wrong_ndk_stops_the_build(make_ndk, tmp_path, fault, complaint):
    done = cli("build", "--ndk", make_ndk("ndk", **fault), "--out", tmp_path / "out", status=2)
    assert complaint in done.stderr
    assert not (tmp_path / "out").exists()


def test_android_without_an_ndk_says_what_to_do():
    said = cli("build", "--target", "host", "--target", "android-arm64", status=2).stderr
    assert all(way in said for way in ("ANDROID_NDK_HOME", "--ndk", "--install-ndk"))


def test_the_command_lines_for_android(make_ndk, build):
    folder = make_ndk("an ndk")
    flags = bazel.flags(targets.find("android-arm64", folder))
    query = 'mnemonic("CppCompile|CppLink", deps(//:dist))'
    aquery = [*bazel.startup(), "aquery", *flags, "--output=jsonproto", "--include_param_files"]
    actions = json.loads(subprocess.check_output([*aquery, query], cwd=ROOT))["actions"]
    lines = {line[line.index("-o") + 1]: line for line in (each["arguments"] for each in actions)}

    for line in lines.values():
        assert line[0] == str(folder / PROGRAMS.format(LINUX) / "clang++")
        assert "--target=aarch64-linux-android28" in line
        assert not {"-lpthread", "-lrt"} & set(line)  # Android has neither.
    for name in ("neuron_runner", "libneuron_delegate.so", "libneuron_delegate_jni.so"):
        (line,) = (line for output, line in lines.items() if output.endswith(f"/{name}"))
        assert {"-static-libstdc++", "-Wl,-z,max-page-size=16384", "-Wl,--no-undefined"} <= {*line}
        if name.endswith(".so"):
            assert f"-Wl,-soname,{name}" in line
            assert any("--version-script" in word for word in line)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves an archive that is laid out like Google's, and points the pin at it."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, mode, text in [
            ("source.properties", stat.S_IFREG | 0o644, "Pkg.Revision = 27.3.13750724\n"),
            (f"{PROGRAMS.format(LINUX)}/clang++", stat.S_IFLNK | 0o777, "clang"),
            (f"{PROGRAMS.format(LINUX)}/clang", stat.S_IFREG | 0o755, f"#!/bin/sh\n{CLANG}\n"),
        ]:
            member = zipfile.ZipInfo(f"android-ndk-r27d/{name}")
            member.external_attr = mode << 16
            archive.writestr(member, text)
    path = tmp_path / "android-ndk-r27d-linux.zip"
    path.write_bytes(content.getvalue())

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        pin = replace(
            pins().ndk,
            url=f"http://127.0.0.1:{server.server_port}/{pins().ndk.url.rpartition('/')[2]}",
            sha256={"linux": hashlib.sha256(content.getvalue()).hexdigest()},
        )
        monkeypatch.setattr(ndk, "pins", lambda: replace(pins(), ndk=pin))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield path
        server.shutdown()


@pytest.mark.parametrize(
    ("flags", "answer", "installed"),
    [([], None, False), ([], "", False), ([], "Y", True), (["--accept-ndk-license"], None, True)],
)
def test_the_ndk_is_installed_once_its_licence_is_accepted(
    mirror, monkeypatch, capsys, flags, answer, installed
):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    # An output folder that cannot be made ends the command before it compiles.
    args = parser.parse_args(["--install-ndk", *flags, "--out", os.devnull])
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "w") as typed, os.fdopen(terminal) as stdin:
        print(answer, file=typed, flush=True)
        monkeypatch.setattr(sys, "stdin", io.StringIO() if answer is None else stdin)
        with pytest.raises(InputError, match="cannot write" if installed else "accept") as raised:
            command.run(args, output=None)
    said = capsys.readouterr().err + str(raised.value)
    assert (ndk.LICENSE_URL in said) == (not flags)
    assert ndk.is_installed() == installed
    if installed:
        assert "clang version 18" in targets.find("android-arm64").compiler


def test_a_damaged_or_missing_ndk_archive_leaves_nothing(mirror, tmp_path):
    mirror.write_bytes(mirror.read_bytes()[:-1])
    with pytest.raises(Error, match="but the pin is"):
        ndk.install()
    mirror.unlink()
    with pytest.raises(DeviceError, match="404"):
        ndk.install()
    assert not (tmp_path / "cache" / "ndk" / "r27d").exists()
