from contextlib import ExitStack

import pytest

from acquisition.config.rig import merge_tables
from tests.support.rigs import open_bench

_DEFAULTS = {"simulator": {"log_exposures": True}, "pressure": {"cycles": 8}}


@pytest.fixture
def make_bench(tmp_path):
    """Opens `sim-small` with changes to its rig file. Opening again closes the last one."""
    with ExitStack() as opened:

        def make(base="sim-small", **changes):
            opened.close()
            changes = merge_tables(_DEFAULTS, changes) if base.startswith("sim") else changes
            return opened.enter_context(open_bench(tmp_path, base, **changes))

        yield make


@pytest.fixture
def bench(make_bench):
    return make_bench()
