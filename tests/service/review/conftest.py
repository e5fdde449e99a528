import pytest

from tests.support.daemon import TINY_PROTOCOL


@pytest.fixture(scope="module")
def run_id(shared_daemon):
    """A completed run of two fields, which a module's tests may change."""
    protocol = TINY_PROTOCOL | {"fields_per_well": 2, "gfp": {}}
    return shared_daemon.wait_for_rest(shared_daemon.start_run(protocol=protocol))["id"]
