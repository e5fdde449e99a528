from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import pytest
from serial.urlhandler import protocol_socket

from tests.support.pressure import Bench


@pytest.fixture
def make_bench(tmp_path, monkeypatch):
    # pyserial idles for 0.3 s whenever it closes a socket.
    monkeypatch.setattr(protocol_socket, "time", SimpleNamespace(sleep=lambda _: None))
    with ExitStack() as cleanup:
        yield partial(Bench, tmp_path, cleanup)


@pytest.fixture
def bench(make_bench):
    return make_bench()
