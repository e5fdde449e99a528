"""A real S3 server (SeaweedFS) on loopback, which can be killed and started again."""

import json
import shutil
import socket
import subprocess
import uuid
from contextlib import ExitStack, suppress

import fsspec
import pytest

from tests.support.daemon import eventually

KEY, SECRET = "test-key", "test-secret"
_PORT_OPTIONS = [
    f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
]


class S3Server:
    def __init__(self, folder):
        self._folder, self._process = folder, None
        with ExitStack() as stack:
            probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(8)]
            self._ports = [probe.getsockname()[1] for probe in probes]
        self.endpoint = f"http://127.0.0.1:{self._ports[0]}"
        keys = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(folder / "absent"),
            "AWS_SHARED_CREDENTIALS_FILE": str(folder / "absent"),
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        self.files = fsspec.filesystem(
            "s3",
            endpoint_url=self.endpoint,
            key=KEY,
            secret=SECRET,
            use_listings_cache=False,
            config_kwargs={"retries": {"total_max_attempts": 1}, "proxies": {}},
        )
        self.files.retries = 1

    def start(self):
        if self._process is not None and self._process.poll() is None:
            return
        command = [
            *("weed", "server", "-s3", f"-dir={self._folder}", "-s3.config=s3.json"),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-s3.port.iceberg=0", "-master.peers=none"),
            *("-master.volumeSizeLimitMB=4096", "-volume.max=32", "-volume.minFreeSpace=0"),
            *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
            *(f"{name}={port}" for name, port in zip(_PORT_OPTIONS, self._ports, strict=True)),
        ]
        with (self._folder / "server.log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        eventually(self._is_ready, (self._folder / "server.log").read_text, every_s=0.2)

    def kill(self):
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def new_prefix(self):
        return f"s3://lab/{uuid.uuid4().hex[:8]}"

    def _is_ready(self):
        assert self._process.poll() is None, (self._folder / "server.log").read_text()[-3000:]
        with suppress(Exception):
            self.files.mkdirs("lab", exist_ok=True)
            self.files.pipe_file("lab/ready", bytes(5000))
            return self.files.cat_file("lab/ready") == bytes(5000)
        return False


_shared = []


@pytest.fixture
def s3(request, tmp_path_factory, monkeypatch):
    """One server for the session, and an environment that leads clients nowhere else."""
    if shutil.which("weed") is None:
        pytest.skip("SeaweedFS (`weed`, from conda-forge's seaweedfs) is not on PATH")
    pytest.importorskip("s3fs")
    if not _shared:
        _shared.append(S3Server(tmp_path_factory.mktemp("s3")))
        request.config.add_cleanup(_shared[0].kill)
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name, value in _shared[0].environment.items():
        monkeypatch.setenv(name, value)
    _shared[0].start()
    return _shared[0]
