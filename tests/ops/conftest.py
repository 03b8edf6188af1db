import contextlib
from functools import cache

import pytest

pytest.register_assert_rewrite("tests.ops.harness")
from tests.ops.harness import harness  # noqa: E402


@pytest.fixture(scope="package")
def on(build, tmp_path_factory):
    """`on(runtime)` gives that runtime's harness, started on first use."""
    with contextlib.ExitStack() as stack:
        folder = tmp_path_factory.mktemp("profiles")
        yield cache(lambda runtime: stack.enter_context(harness(build, folder, runtime)))
