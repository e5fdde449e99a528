"""A real daemon, in its own processes, on a free loopback port.

    with DaemonProcess(tmp_path) as daemon:
        run = daemon.wait_for_rest(daemon.start_run(wells=["A1"]))

Starting one costs several CPU-seconds, so share it among a module's tests.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from service.client import is_at_rest

NEMASCOPE = [sys.executable, "-m", "service.cli"]
PATIENCE_S = 150  # only ever used up by a failure, or by a very busy machine
TINY_PROTOCOL = {"name": "tiny", "fields_per_well": 1, "z_stack": {"slices": 3, "step_um": 6}}


def eventually(probe, what="a condition", timeout_s=PATIENCE_S, every_s=0.03):
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + timeout_s
    while not (value := probe()):
        assert time.monotonic() < deadline, (
            f"waited in vain for {what() if callable(what) else what}"
        )
        time.sleep(every_s)
    return value


def write_rig(folder, settings="", base="sim-small"):
    """A rig file: `base` with that TOML laid over it."""
    path = Path(folder) / "rig.toml"
    path.write_text(f'extends = "{base}"\n{settings}', encoding="utf-8")
    return path


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


class DaemonProcess:
    def __init__(self, folder, rig="sim-small", options=(), token=None, verify=False):
        """Its data goes in `folder/data`. `verify` is the SSL context for a daemon with TLS."""
        self.data_dir = Path(folder) / "data"
        self.log_file = Path(folder) / "daemon.log"
        self.rig, self.options, self.token, self._verify = rig, options, token, verify
        self.url = self.http = self._process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, *_):
        self.stop()

    def start(self, ready=True):
        """Also after a stop or a kill, and then on the same port."""
        if self._process is not None:
            self._process.wait(PATIENCE_S)
        port = httpx.URL(self.url).port if self.url else 0
        command = ["serve", "--rig", self.rig, "--data", self.data_dir, "--port", port]
        self.log_file.parent.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("ab") as log:
            earlier_lines = len(self.log())
            self._process = psutil.Popen(
                [*NEMASCOPE, *map(str, [*command, *self.options])],
                stdout=log,
                stderr=log,
                cwd=Path(__file__).parents[2],
                env={k: v for k, v in os.environ.items() if not k.startswith("NEMASCOPE_")},
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )

        def announced_url():
            assert self._process.poll() is None, self.log_file.read_text()
            return next((line["url"] for line in self.log()[earlier_lines:] if "url" in line), None)

        self.url = eventually(announced_url, "the daemon's address")
        if self.http is not None:
            self.http.close()
        self.http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.token}"} if self.token else {},
            timeout=PATIENCE_S,
            verify=self._verify,
            trust_env=False,
        )
        if ready:
            self.wait_until_ready()
        return self

    def stop(self):
        """As a service manager would. Returns the exit code."""
        if self.http is not None:
            self.http.close()
        if self._process is None or has_ended(self._process):
            return None
        self._process.send_signal(getattr(signal, "CTRL_BREAK_EVENT", signal.SIGTERM))
        try:
            return self._process.wait(60)
        except psutil.TimeoutExpired:
            self._process.kill()
            raise

    def wait_until_ready(self):
        eventually(lambda: self.http.get("/health").is_success, self.log_file.read_text)

    def processes(self):
        """`api`, `rig` and `worker`, once all three are there."""

        def running():
            listed = self.http.get("/health").json().get("processes", {})
            with suppress(psutil.NoSuchProcess):  # it ended just after it was listed
                if all(each["pid"] for each in listed.values()):
                    return {name: psutil.Process(each["pid"]) for name, each in listed.items()}
            return None

        return eventually(running)

    def kill(self, *names):
        """With no chance to clean up. After "api", call `start` again."""
        processes = self.processes()
        for name in names:
            with suppress(psutil.NoSuchProcess):
                processes[name].kill()
        eventually(lambda: all(has_ended(processes[name]) for name in names))
        if "api" not in names:
            killed = {processes[name].pid for name in names}
            eventually(lambda: killed.isdisjoint(p.pid for p in self.processes().values()))
        return processes

    def log(self):
        lines = self.log_file.read_text(errors="replace").split("\n")[:-1]
        return [json.loads(line) for line in lines if line.startswith('{"time"')]

    def get(self, path, **query):
        return _answer(self.http.get(path, params=query))

    def post(self, path, body=None):
        return _answer(self.http.post(path, json=body))

    def start_run(self, **request):
        """Returns its id. By default one field of one well."""
        defaults = {"name": "test chip", "wells": ["A1"], "protocol": TINY_PROTOCOL}
        return self.post("/runs", defaults | request)["id"]

    def free_the_rig(self):
        if run_id := self.get("/health")["rig_taken_by"]:
            self.http.post(f"/runs/{run_id}/cancel")  # refused if it has just finished

    def wait_for(self, run_id, condition):
        """The first status that is in that state, or for which that function is true."""
        holds = condition if callable(condition) else lambda run: run["state"] == condition
        path = f"/runs/{run_id}"
        return eventually(lambda: holds(run := self.get(path)) and run, lambda: self.get(path))

    def wait_for_rest(self, run_id):
        """Until the run has ended, with its report, or waits for a person."""
        return self.wait_for(run_id, is_at_rest)


def problem(response, status):
    """The body of a refusal, checked for its status and its shape."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body.keys() == {"type", "title", "status", "detail", "code", "remedy"}
    assert body["status"] == status
    return body


def _answer(response):
    assert response.is_success, response.text
    return response.json()
