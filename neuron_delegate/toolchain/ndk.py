"""Finds the Android NDK, or installs the pinned one."""

import http.client
import logging
import os
import platform
import re
import shutil
import stat
import sys
import urllib.request
import zipfile
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from neuron_delegate.errors import DeviceError, InputError
from neuron_delegate.paths import cache_dir
from neuron_delegate.toolchain.cache import COMPLETE, check_sha256, once
from neuron_delegate.toolchain.pins import pins

log = logging.getLogger(__name__)
OLDEST_RELEASE = 25
LICENSE_URL = "https://developer.android.com/studio/terms"
ADVICE = (
    f"name an NDK of r{OLDEST_RELEASE} or later with ANDROID_NDK_HOME or `build --ndk`, "
    "or get one with `neuron-delegate build --install-ndk`"
)
STALL_TIMEOUT_S = 60


@dataclass(frozen=True)
class Ndk:
    revision: str
    programs: Path


def _revision(folder: Path) -> str:
    """Empty if the folder is not an NDK."""
    properties = folder / "source.properties"
    text = properties.read_text(errors="replace") if properties.is_file() else ""
    found = re.search(r"^Pkg\.Revision\s*=\s*(\d+\.\S*)", text, re.MULTILINE)
    return found[1] if found else ""


def _release(folder: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", _revision(folder))]


def _open(folder: Path, source: str) -> Ndk:
    where = f"{folder} (from {source})"
    if not (revision := _revision(folder)):
        raise InputError(f"{where} is not an NDK, whose top folder has source.properties; {ADVICE}")
    if _release(folder)[0] < OLDEST_RELEASE:
        raise InputError(f"{where} is NDK {revision}, which is too old; {ADVICE}")
    # On macOS the one folder serves both Intel and Apple processors.
    host = "darwin-x86_64" if sys.platform == "darwin" else f"linux-{platform.machine()}"
    programs = folder.resolve() / "toolchains" / "llvm" / "prebuilt" / host / "bin"
    if not (programs / "clang++").is_file():
        raise InputError(f"{where} has no compiler for this machine, {host}; {ADVICE}")
    return Ndk(revision, programs)


def _installed() -> Path:
    return cache_dir() / "ndk" / pins().ndk.release / f"android-ndk-{pins().ndk.release}"


def is_installed() -> bool:
    return (_installed().parent / COMPLETE).exists()


def find(folder: Path | None = None) -> Ndk:
    """The NDK that was named, else the newest of the SDK's and the one that `install` got."""
    if folder:
        return _open(folder.expanduser(), "--ndk")
    if named := os.environ.get("ANDROID_NDK_HOME"):
        return _open(Path(named).expanduser(), "ANDROID_NDK_HOME")
    found = {_installed(): "--install-ndk"} if is_installed() else {}
    if home := os.environ.get("ANDROID_HOME"):
        sdk = Path(home).expanduser()
        found |= dict.fromkeys([*sdk.glob("ndk/*/"), *sdk.glob("ndk-bundle")], "ANDROID_HOME")
    if not found:
        raise InputError(f"no Android NDK was found; {ADVICE}")
    newest = max(found, key=_release)
    return _open(newest, found[newest])


def install() -> Path:
    """Gets the pinned NDK, whose licence the user must have accepted."""
    pin = pins().ndk
    if sys.platform != "darwin" and platform.machine() != "x86_64":
        raise InputError(
            "Google builds the NDK for x86-64 Linux and for macOS, not for this machine"
        )

    def fetch(folder: Path) -> None:
        url = pin.url.format(release=pin.release, system=sys.platform)
        archive = folder / url.rpartition("/")[2]
        _download(url, archive)
        check_sha256(archive, pin.sha256[sys.platform])
        _unzip(archive, folder)
        archive.unlink()

    once(_installed().parent, fetch)
    return _installed()


def _download(url: str, path: Path) -> None:
    log.info("fetching %s", url)
    try:
        with (
            urllib.request.urlopen(url, timeout=STALL_TIMEOUT_S) as response,
            tqdm.wrapattr(response, "read", total=response.length, disable=None) as source,
            path.open("wb") as file,
        ):
            shutil.copyfileobj(source, file)
    except (OSError, http.client.HTTPException) as error:
        raise DeviceError(f"cannot fetch {url}: {error}") from None


def _unzip(archive: Path, folder: Path) -> None:
    """Keeps the links and permissions that zipfile drops, without which clang cannot run."""
    with zipfile.ZipFile(archive) as opened:
        for member in tqdm(opened.infolist(), "unpacking", disable=None, leave=False):
            mode = member.external_attr >> 16
            path = Path(opened.extract(member, folder))
            if stat.S_ISLNK(mode):
                path.unlink()
                path.symlink_to(opened.read(member).decode())
            elif mode & stat.S_IXUSR:
                path.chmod(0o755)
