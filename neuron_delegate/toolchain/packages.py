"""Gets packages by name, through each registry's own client and so the user's mirror settings."""

import logging
import os
import re
import shutil
import tarfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from neuron_delegate.errors import Error
from neuron_delegate.paths import cache_dir
from neuron_delegate.toolchain import process
from neuron_delegate.toolchain.cache import locked, once, sha256, short_hash

log = logging.getLogger(__name__)
DOWNLOAD_TIMEOUT_S = 1800


def conda_env(specs: Sequence[str]) -> Path:
    """The prefix of an environment with these conda-forge packages; programs are in its bin/."""
    name = re.split(r"[^\w-]", specs[0])[0]
    folder = cache_dir() / "conda" / f"{name}-{short_hash(*sorted(specs))}"
    return once(folder, lambda prefix: _install_conda(specs, prefix))


def _install_conda(specs: Sequence[str], prefix: Path) -> None:
    import asyncio

    import rattler

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=prefix.parent / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, cache_dir=prefix.parent / "packages", show_progress=False
        )

    log.info("installing %s from conda-forge", ", ".join(specs))
    try:
        asyncio.run(install())
    except Exception as error:  # Rattler's errors have no narrower base.
        raise Error(f"cannot install {', '.join(specs)} from conda-forge: {error}") from error


def _run_client(program: str, conda_spec: str, arguments: Sequence[str], cwd: Path) -> None:
    env = {}
    if not shutil.which(program):
        prefix = conda_env([conda_spec])
        env = {
            "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "JAVA_HOME": str(prefix / "lib" / "jvm"),
        }
    process.run([program, *arguments], cwd=cwd, env=env, timeout_s=DOWNLOAD_TIMEOUT_S)


def check_sha256(archive: Path, expected: str) -> None:
    if (actual := sha256(archive)) != expected:
        raise Error(f"{archive.name} has sha256 {actual}, but the pin is {expected}")


def maven_aar(group: str, artifact: str, version: str, checksum: str) -> Path:
    """The folder of an unpacked Android archive."""

    def fetch(folder: Path) -> None:
        log.info("fetching %s:%s:%s", group, artifact, version)
        repository = cache_dir() / "maven"
        arguments = [
            "--batch-mode",
            "--quiet",
            "--update-snapshots",  # Or one failed download is remembered for a day.
            f"-Dmaven.repo.local={repository}",
            "dependency:copy",
            f"-Dartifact={group}:{artifact}:{version}:aar",
            f"-DoutputDirectory={folder}",
        ]
        try:
            with locked(repository):
                _run_client("mvn", "maven", arguments, folder)
        finally:  # Maven would hand out a damaged copy again.
            shutil.rmtree(repository.joinpath(*group.split("."), artifact, version), True)
        archive = folder / f"{artifact}-{version}.aar"
        check_sha256(archive, checksum)
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(folder)
        archive.unlink()

    return once(cache_dir() / "packages" / f"{artifact}-{version}-{checksum[:8]}", fetch)


def npm_package(spec: str, checksum: str) -> Path:
    """The folder of an unpacked npm package. None of its scripts is run."""

    def fetch(folder: Path) -> None:
        log.info("fetching %s", spec)
        arguments = ["pack", spec, "--ignore-scripts", "--no-update-notifier", "--cache=npm"]
        _run_client("npm", "nodejs", arguments, folder)
        (archive,) = folder.glob("*.tgz")
        check_sha256(archive, checksum)
        with tarfile.open(archive) as opened:
            opened.extraction_filter = getattr(tarfile, "data_filter", None)
            opened.extractall(folder)
        archive.unlink()
        shutil.rmtree(folder / "npm")

    return once(cache_dir() / "packages" / f"{spec}-{checksum[:8]}", fetch) / "package"
