import json
import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "neuron_delegate"]


def cli(*args, status=0, env=None, cwd=None):
    """Runs the command line as a user would, and checks its exit status."""
    done = subprocess.run(
        [*COMMAND, *map(str, args)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def cli_json(*args, **kwargs):
    return json.loads(cli(*args, "--json", **kwargs).stdout)
