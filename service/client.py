"""A thin client of the REST API. It loads little, so that commands start fast."""

import getpass
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from acquisition.base.errors import InputError, NemascopeError
from service.study_client import StudyClient

Json = dict[str, Any]

_POLL_S = 0.25
_TIMEOUT = httpx.Timeout(200, connect=5)  # longer than the daemon waits for a hung rig


class DaemonUnreachableError(NemascopeError):
    """No daemon answered."""


def _run_path(run_id: str) -> str:
    return f"/runs/{quote(run_id, safe='')}"


def is_at_rest(run: Json) -> bool:
    """Says whether the run has ended, or nothing more will happen until a person acts."""
    moving = run["state"] in ("loading", "aligning", "imaging", "analyzing")
    return not moving and run["report"] != "due"


class Client:
    """A connection to a daemon. It raises a refusal as a NemascopeError with the daemon's code."""

    def __init__(self, url: str, token: str | None = None) -> None:
        self.url = url if "://" in url else f"http://{url}"
        headers = {"Authorization": f"Bearer {quote(token.strip())}"} if token else {}
        with suppress(OSError, KeyError):  # an account may have no name
            headers["Nemascope-Person"] = quote(getpass.getuser())
        # The system's certificates, or SSL_CERT_FILE. Loading them is slow, so only for https.
        trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.url.lower().startswith("https"):
            trust.load_default_certs()
        try:
            # Not through a proxy from the environment: the daemon is on the lab's own network.
            self._http = httpx.Client(
                base_url=self.url, headers=headers, timeout=_TIMEOUT, verify=trust, trust_env=False
            )
        except httpx.InvalidURL as error:
            raise InputError("bad_url", f"{url!r} is not an address: {error}.") from error

    @property
    def studies(self) -> StudyClient:
        """Searches the runs, and keeps studies."""
        return StudyClient(self.request, self.download)

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, **query: Any) -> Any:
        return self.request("GET", path, params=query)

    def post(self, path: str, body: Json | None = None) -> Any:
        return self.request("POST", path, json=body)

    def request(self, method: str, path: str, **options: Any) -> Any:
        return self._send(method, path, lambda got: got.json() if got.content else None, **options)

    def download(self, path: str, **query: Any) -> bytes:
        """Returns a file that the daemon serves, such as a report or a table."""
        return bytes(self._send("GET", path, lambda got: got.content, params=query))

    def _send(
        self, method: str, path: str, read: Callable[[httpx.Response], Any], **options: Any
    ) -> Any:
        try:
            response = self._http.request(method, path, **options)
            if response.is_success:
                return read(response)
            answer = response.json()
            raise NemascopeError(answer["code"], answer["detail"], answer["remedy"])
        except httpx.ReadTimeout as error:
            raise DaemonUnreachableError(
                "unreachable",
                f"The daemon at {self.url} did not answer within {_TIMEOUT.read:g} s.",
                "It may still be working on this. Check whether it was done before you repeat it.",
            ) from error
        except (httpx.TransportError, ValueError, KeyError, TypeError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):  # httpx has no exception of its own
                raise DaemonUnreachableError(
                    "unreachable",
                    f"The certificate of {self.url} is not trusted ({error}).",
                    "Use an address that it names, and set SSL_CERT_FILE if it is your own.",
                ) from error
            raise DaemonUnreachableError(
                "unreachable",
                f"No nemascope daemon answers at {self.url} ({error}).",
                "Start one with `nemascope serve`, or name it with --url.",
            ) from error

    def run(self, run_id: str) -> Json:
        status: Json = self.get(_run_path(run_id))
        return status

    def act(self, run_id: str, action: str, **options: Any) -> Json:
        status: Json = self.post(f"{_run_path(run_id)}/{action}", options)
        return status

    def current_run_id(self) -> str | None:
        """Returns the id of the run whose chip is on the rig, or else of the newest."""
        snapshot = self.get("/rig")["snapshot"]
        if snapshot and snapshot["chip_held_for"]:
            return str(snapshot["chip_held_for"])
        return next((run["id"] for run in self.get("/runs", limit=1)), None)

    def read_plate_map(self, file: Path, chip: str | None, plate: str | None = None) -> list[Json]:
        from analysis.platemap.sheets import read_file

        given = {"filename": file.name, "chip": chip, "plate": plate}
        query = {name: value for name, value in given.items() if value}
        return list(self.request("POST", "/plate-maps/read", params=query, content=read_file(file)))

    def wait_until_ready(self) -> None:
        while True:
            try:
                self.get("/health")
                return
            except NemascopeError as error:
                if error.code != "rig_starting":
                    raise
            time.sleep(_POLL_S / 2)

    def follow(self, run_id: str, patience_s: float = 60.0) -> Iterator[Json]:
        """Yields the run's status until it is at rest. It waits out a restart of the daemon."""
        answered_at = time.monotonic()
        while True:
            try:
                run = self.run(run_id)
            except DaemonUnreachableError:
                if time.monotonic() - answered_at > patience_s:
                    raise
            else:
                answered_at = time.monotonic()
                yield run
                if is_at_rest(run):
                    return
            time.sleep(_POLL_S)
