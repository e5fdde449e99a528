"""A real reverse proxy on loopback, with TLS and a path prefix, set up as the docs say."""

import shutil
import socket
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tests.support.daemon import eventually

CONFIG = """
daemon off;
master_process off;
user root;  # ignored unless the tests run as root, where the default group may not exist
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {
        listen 127.0.0.1:%(port)d ssl;
        ssl_certificate cert.pem;
        ssl_certificate_key key.pem;
        location /rig1/ {
            proxy_pass %(upstream)s/;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Proto $scheme;
            proxy_cookie_path / /rig1/;
            client_max_body_size 64m;
        }
    }
}
"""


def self_signed_certificate(folder):
    """Returns the certificate's file and the key's."""
    if not shutil.which("openssl"):
        pytest.skip("openssl makes the certificate")
    cert, key = folder / "cert.pem", folder / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    return cert, key


@contextmanager
def tls_proxy(folder, upstream):
    """Gives an object whose `url` leads to `upstream`."""
    if not (nginx := shutil.which("nginx")):
        pytest.skip("nginx is the reverse proxy")
    self_signed_certificate(folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (config := folder / "nginx.conf").write_text(CONFIG % {"port": port, "upstream": upstream})
    with subprocess.Popen([nginx, "-p", folder, "-c", config, "-e", "stderr"]) as process:

        def is_listening():
            assert process.poll() is None, "nginx has ended"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            eventually(is_listening, "nginx")
            yield SimpleNamespace(url=f"https://127.0.0.1:{port}/rig1/")
        finally:
            process.terminate()
