from contextlib import ExitStack, closing

import pytest

from service.records.database import open_records
from service.records.tokens import Tokens
from tests.support.browser import NoBrowserError, chromium, console_page
from tests.support.daemon import DaemonProcess

PROTOCOL = {
    "fields_per_well": 1,
    "z_stack": {"slices": 3},
    "time_lapse": {"stacks": 2},
    "gfp": {},
}


# Not for the session: Playwright's event loop would stand in the way of other tests' own.
@pytest.fixture(scope="module")
def browser():
    with ExitStack() as stack:
        try:
            started = stack.enter_context(chromium())
        except NoBrowserError as error:
            pytest.skip(str(error))
        yield started


@pytest.fixture(scope="session")
def locked_daemon(tmp_path_factory):
    """It needs tokens, so that every page is tried behind them. Those are its `tokens`."""
    daemon = DaemonProcess(tmp_path_factory.mktemp("console"), options=["--require-token"])
    with closing(open_records(daemon.data_dir)) as records:
        daemon.tokens = {
            role: Tokens(records).create(role, role) for role in ("operator", "viewer")
        }
    daemon.token = daemon.tokens["operator"]
    with daemon:
        yield daemon


@pytest.fixture(scope="session")
def markup():
    """What users typed, wherever they can."""
    return "<img src=x onerror=alert(1)> & <b>µ</b>"


@pytest.fixture(scope="session")
def completed_run(locked_daemon, markup):
    plate_map = [
        {"well": "A1", "compound": "DMSO", "control": True},
        {"well": "A2", "compound": markup, "dose": 4, "unit": "µM"},
    ]
    request = {"name": markup, "operator": markup, "chip_id": markup, "plate_map": plate_map}
    run_id = locked_daemon.start_run(wells=None, protocol=PROTOCOL, **request)
    return locked_daemon.wait_for_rest(run_id)["id"]


@pytest.fixture
def daemon(browser, request):
    """Asked for only now, so that without a browser none is started."""
    daemon = request.getfixturevalue("locked_daemon")
    yield daemon
    daemon.free_the_rig()


@pytest.fixture
def run_id(daemon, request):
    return request.getfixturevalue("completed_run")


@pytest.fixture
def open_console(browser, daemon):
    """Gives a page that is signed in."""
    with ExitStack() as stack:

        def open_as(role="operator", person="Ana", **options):
            page = stack.enter_context(console_page(browser, daemon, person=person, **options))
            page.request.post(
                "/session", headers={"Authorization": f"Bearer {daemon.tokens[role]}"}
            )
            return page

        yield open_as


@pytest.fixture
def page(open_console):
    return open_console()
