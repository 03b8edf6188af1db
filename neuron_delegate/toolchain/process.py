"""Starts the host's programs for the build: argument lists, a deadline, and errors with output."""

import logging
import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from neuron_delegate.errors import Error

log = logging.getLogger(__name__)
SHOWN_LINES = 60


def run(
    command: Sequence[str | Path],
    *,
    timeout_s: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    share_stderr: bool = False,
) -> str:
    """Returns the program's standard output. `env` is added to this process's own."""
    words = [str(word) for word in command]
    name = Path(words[0]).name
    log.debug("running %s", shlex.join(words))
    try:
        done = subprocess.run(
            words,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            timeout=timeout_s,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if share_stderr else subprocess.PIPE,
            text=True,
            errors="replace",
        )
    except subprocess.TimeoutExpired:
        raise Error(f"{name} did not finish in {timeout_s:g} s") from None
    except OSError as error:
        raise Error(f"cannot start {words[0]}: {error.strerror}") from None
    if done.returncode:
        said = (done.stdout + (done.stderr or "")).strip().splitlines()[-SHOWN_LINES:]
        raise Error("\n".join([f"{name} ended with status {done.returncode}", *said]))
    return done.stdout
