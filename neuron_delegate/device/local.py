"""This machine as a device, bare or dressed as a virtual phone."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

import filelock

from neuron_delegate.device.base import Completed
from neuron_delegate.device.shell import (
    UNKNOWN_HOLDER,
    ShellDevice,
    as_input,
    completed,
    holder_name,
)
from neuron_delegate.errors import DeviceError
from neuron_delegate.paths import cache_dir


class LocalDevice(ShellDevice):
    def __init__(self, name: str, workdir: Path, lock: Path, env: Mapping[str, str]) -> None:
        self.workdir = PurePosixPath(workdir)
        self._env = env
        self._file_lock = filelock.FileLock(lock, blocking=False, thread_local=False)
        self._holder = lock.with_suffix(".holder")
        self._pushed: dict[Path, tuple[int, int, int]] = {}
        super().__init__(name)

    def _shell(self, script: str, timeout_s: float) -> Completed:
        with subprocess.Popen(
            ["/bin/sh"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **self._env},
            start_new_session=True,
        ) as process:
            try:
                stdout, stderr = process.communicate(as_input(script), timeout_s)
            except subprocess.TimeoutExpired as expired:
                return completed(None, expired.stdout or b"", expired.stderr or b"")
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        status = process.returncode
        return completed(status if status >= 0 else 128 - status, stdout, stderr)

    def _lock(self) -> str | None:
        try:
            self._file_lock.acquire()
        except filelock.Timeout:
            return self._holder.read_text() if self._holder.exists() else UNKNOWN_HOLDER
        self._holder.write_text(holder_name())
        return None

    def _is_locked(self) -> bool:
        return self._file_lock.is_locked

    def _unlock(self) -> None:
        self._file_lock.release()

    def push(self, files: Mapping[str, Path]) -> list[str]:
        sent = []
        for name, source in files.items():
            link, stat = Path(self._path(name)), source.stat()
            version = (stat.st_ino, stat.st_size, stat.st_mtime_ns)
            linked = link.is_symlink() and link.readlink() == source.absolute()
            if not linked or self._pushed.get(link) != version:
                link.parent.mkdir(parents=True, exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(source.absolute())
                self._pushed[link] = version
                sent.append(name)
        return sent

    def read(self, name: str) -> bytes:
        try:
            return Path(self._path(name)).read_bytes()
        except OSError as error:
            raise DeviceError(f"{self.name}: cannot read {name}: {error.strerror}") from error

    def remove(self, name: str) -> None:
        path = Path(self._path(name))
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


@contextlib.contextmanager
def open_local(name: str, env: Mapping[str, str] | None = None) -> Iterator[LocalDevice]:
    """This machine; or, with a virtual phone's `env`, that phone, which no one else can see."""
    parent = cache_dir() / "devices"
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        lock = Path(folder, ".lock") if env else parent / "local.lock"
        yield LocalDevice(name, Path(folder), lock, env or {})
