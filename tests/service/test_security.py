"""Only the right people move the rig. Everything here stays on loopback."""

import shutil
import ssl
from contextlib import closing

import httpx
import pytest
from typer.testing import CliRunner

from acquisition.base.errors import InputError, NemascopeError
from acquisition.config.rig import load_rig
from acquisition.store.journal import Journal
from service.api.guard import MAX_BODY_BYTES
from service.cli.main import app
from service.client import Client
from service.settings import ServerSettings
from tests.support.daemon import DaemonProcess, eventually, problem, write_rig
from tests.support.proxy import self_signed_certificate
from tests.support.runs import create_run


def token_command(data_dir, *arguments):
    result = CliRunner().invoke(app, ["token", *arguments, "--data", str(data_dir)])
    assert result.exit_code == 0, result.output
    return result.output.strip()


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "rebound.example"}, "foreign_host"),
        (
            {"Host": "127.0.0.1.rebound.example", "Origin": "http://127.0.0.1.rebound.example"},
            "foreign_host",
        ),
        ({"Origin": "https://page.example"}, "foreign_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, "foreign_origin"),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, "foreign_origin"),
    ],
)
def test_another_sites_page_cannot_move_the_stage_or_light_the_lamp(daemon, headers, code):
    position = daemon.get("/rig/position")
    jog = daemon.http.post("/rig/jog", json={"dx_um": 50}, headers=headers)
    assert problem(jog, 403)["code"] == code
    assert problem(daemon.http.get("/rig/picture", headers=headers), 403)["code"] == code
    assert daemon.get("/rig/position") == position


def test_the_console_and_links_to_a_report_get_through(daemon, finished_run):
    own = {"Origin": daemon.url, "Sec-Fetch-Site": "same-origin"}
    assert daemon.http.post("/rig/go-to-a1", headers=own).is_success
    link = {"Host": "localhost", "Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    report = daemon.http.get(f"/runs/{finished_run['id']}/report", headers=link)
    assert (report.status_code, report.headers["x-frame-options"]) == (200, "SAMEORIGIN")


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b" " * (MAX_BODY_BYTES + 1), 413),
        ([b" " * MAX_BODY_BYTES, b"{}"], 413),
        ([b'{"name": ', b'"in chunks"}'], 200),
        (b"[" * 100_000, 400),
        (b'{"name": "cut', 422),
        (b'{"name": "\\ud800", "\\ud800": 1}', 422),
        (b'{"name": "x", "protocol": {"gfp": {"exposure_ms": NaN}}}', 422),
    ],
    ids=["large", "large chunks", "chunks", "deep", "cut", "surrogate", "nan"],
)
def test_odd_bodies_get_a_clear_answer(daemon, body, status):
    headers = {"Content-Type": "application/json"}
    content = iter(body) if isinstance(body, list) else body
    response = daemon.http.post("/runs/preflight", content=content, headers=headers)
    assert response.json()["wells"] if status == 200 else problem(response, status)


def test_json_sent_as_a_form_is_told_so(daemon):
    refusal = problem(daemon.http.post("/runs", data={"name": "chip"}), 422)
    assert "Content-Type: application/json" in refusal["detail"]


@pytest.mark.parametrize(
    "path",
    ["/runs/..%2Fservice", "/runs/%2E%2E/journal", "/runs/rig/report", "/studies/%2E%2E/report"],
)
def test_a_name_from_a_client_never_becomes_a_path(daemon, path):
    assert problem(daemon.http.get(path), 404)


def test_any_address_but_loopback_needs_tokens(tmp_path):
    for host in ("127.0.0.1", "localhost", "::1"):
        ServerSettings(tmp_path, host).check()
    for host in ("0.0.0.0", "", "::", "192.0.2.7", "scope.example"):
        with pytest.raises(InputError, match="needs tokens"):
            ServerSettings(tmp_path, host).check()
    token_command(tmp_path, "create", "Ana")
    ServerSettings(tmp_path, "0.0.0.0").check()


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    """With tokens and TLS. Its rig cannot open, which must not stop it from answering."""
    folder = tmp_path_factory.mktemp("locked")
    cert, key = self_signed_certificate(folder)
    token_command(folder / "data", "create", "first")
    daemon = DaemonProcess(
        folder,
        write_rig(folder, 'mm_config = "absent.cfg"'),
        ["--require-token", "--tls-cert", cert, "--tls-key", key],
        verify=ssl.create_default_context(cafile=cert),
    )
    try:
        yield daemon.start(ready=False)
    finally:
        daemon.stop()


def test_every_route_but_health_needs_a_token(locked, daemon):
    for path, operations in daemon.get("/openapi.json")["paths"].items():
        for method in operations:
            if (method, path) not in {("get", "/health"), ("delete", "/session")}:
                response = locked.http.request(method, path, headers=bearer("nema_wrong"))
                assert problem(response, 401)["code"] == "token_needed"
    with pytest.raises(httpx.TransportError):
        locked.http.get(locked.url.replace("https", "http") + "/health")


def test_a_certificate_that_is_not_trusted_is_not_taken_for_a_stopped_daemon(locked):
    with (
        closing(Client(locked.url)) as client,
        pytest.raises(NemascopeError, match="SSL_CERT_FILE"),
    ):
        client.get("/health")


def test_viewers_look_and_operators_act_on_the_record(locked):
    run = create_run(locked.data_dir, state="interrupted")
    viewer = token_command(locked.data_dir, "create", "wall screen")
    operator = token_command(locked.data_dir, "create", "bench", "--role", "operator")
    path, entries = f"/runs/{run.path.name}/plate-map", [{"well": "A1", "compound": "X", "dose": 1}]

    assert locked.http.get(path, headers=bearer(viewer)).json() == []
    assert problem(locked.http.put(path, json=entries, headers=bearer(viewer)), 403)
    assert problem(locked.http.get("/rig/picture", headers=bearer(viewer)), 403)
    locked.http.put(path, json=entries, headers=bearer(operator) | {"Nemascope-Person": "Ana"})
    assert [e["actor"] for e in Journal(run.journal.path).entries("plate_map")] == [
        "Ana (token bench)"
    ]

    kept = [*(locked.data_dir / "service").glob("*.sqlite*"), locked.log_file]
    assert not any(operator.encode() in file.read_bytes() for file in kept)
    assert "operator  bench" in token_command(locked.data_dir, "list")
    token_command(locked.data_dir, "revoke", "bench")
    assert problem(locked.http.get(path, headers=bearer(operator)), 401)


def test_a_browser_signs_in_and_out_by_cookie(locked):
    token = token_command(locked.data_dir, "create", "tablet")
    cookie = locked.http.post("/session", headers=bearer(token)).headers["set-cookie"].lower()
    assert all(mark in cookie for mark in ("httponly", "samesite=strict", "secure"))
    assert locked.get("/session") == {
        "actor": "tablet",
        "token_name": "tablet",
        "role": "viewer",
        "tokens_required": True,
    }
    locked.http.delete("/session")
    assert problem(locked.http.get("/session"), 401)


def test_a_rig_that_cannot_open_says_why_and_is_tried_again(locked):
    headers = bearer(token_command(locked.data_dir, "create", "monitor", "--role", "operator"))
    eventually(
        lambda: "absent.cfg" in problem(locked.http.get("/health", headers=headers), 503)["detail"]
    )
    assert "absent.cfg" not in locked.http.get("/health").text
    assert (
        "absent.cfg"
        in problem(locked.http.post("/runs", json={"name": "x"}, headers=headers), 503)["detail"]
    )
    assert any("did not open" in line["message"] for line in locked.log())
    shutil.copy(load_rig("sim-small").mm_config, locked.rig.with_name("absent.cfg"))
    locked.wait_until_ready()
