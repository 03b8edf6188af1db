"""The Android archive, packed from the host's libraries so that the host's JVM can run it."""

import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from neuron_delegate.backends.delegate_options import OPTIONS
from neuron_delegate.toolchain import aar
from neuron_delegate.toolchain.packages import tensorflow_archive
from neuron_delegate.toolchain.pins import pins

ANDROID = "{http://schemas.android.com/apk/res/android}"


@pytest.fixture(scope="module")
def unpacked(build, tmp_path_factory):
    folder = build.copy_to(tmp_path_factory.mktemp("aar")).folder
    includes = [f"-I{each}" for each in (".", aar.jdk() / "include", aar.jdk() / "include/linux")]
    compiler = [shutil.which("g++") or "clang++", "-std=c++17", "-Wall", "-Wextra", "-Werror"]
    link = ["-shared", "-fPIC", build.delegate, f"-Wl,-rpath,{build.folder}"]
    output = ["-o", "../libneuron_delegate_jni.so"]
    subprocess.run(
        [*compiler, *includes, aar.JAVA / "jni.cc", *link, *output],
        cwd=folder / "include",
        check=True,
    )
    aar.write(folder, build.tensorflow)
    with zipfile.ZipFile(folder / "tensorflow-lite-neuron.aar") as archive:
        archive.extractall(folder / "unpacked")
    return folder / "unpacked"


def run_app(unpacked, options, tf="2.8.0"):
    (unpacked / "options").write_text("".join(f"{k}={v}\n" for k, v in options.items()), "utf-8")
    command = [
        aar.jdk() / "bin" / "java",
        "-Xcheck:jni",
        "-XX:TieredStopAtLevel=1",
        "-Dstderr.encoding=UTF-8",
        "-Djava.library.path=jni/arm64-v8a",
        f"--class-path=classes.jar:{tensorflow_archive(tf, 'api') / 'classes.jar'}",
        Path(__file__).with_name("App.java"),
        "options",
    ]
    return subprocess.run(command, cwd=unpacked, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize("tf", pins().tensorflow)
def test_an_app_creates_and_closes_a_delegate_with_every_option(unpacked, tf):
    options = {each.name: each.default for each in OPTIONS} if tf == "2.8.0" else {}
    done = run_app(unpacked, options, tf)
    assert done.returncode == 0, done.stderr
    handle, report, afterwards = done.stdout.splitlines()
    assert int(handle) != 0
    assert json.loads(report)["partitions"] == 0
    assert afterwards == "the delegate is closed"


def test_an_unknown_option_is_an_exception_that_names_it(unpacked):
    done = run_app(unpacked, {"turbo🚀": "on"})
    assert re.search(r"IllegalArgumentException: .*turbo🚀", done.stderr)


def test_the_manifest_lets_an_app_load_every_vendor_library(unpacked, build):
    elements = ElementTree.parse(unpacked / "AndroidManifest.xml").findall("application/*")
    assert {(each.tag, each.get(f"{ANDROID}required")) for each in elements} == {
        ("uses-native-library", "false")
    }
    names = re.findall(rb"lib(?:neuron|apu)[\w.]*\.so[.\d]*", build.delegate.read_bytes())
    opened = {name.decode() for name in names} - {build.delegate.name}
    assert "libneuronusdk_adapter.mtk.so" in opened
    assert opened <= {each.get(f"{ANDROID}name") for each in elements}
    assert (unpacked / "headers" / "neuron" / "neuron_delegate.h").is_file()
