import os

import pytest


def need(available, reason):
    """Skips a test that this machine cannot run, except in CI, where every such test must."""
    if available:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI must run this test, but {reason}")
    pytest.skip(reason)
