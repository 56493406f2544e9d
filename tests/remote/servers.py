"""Real servers on loopback, which scripts/test has installed."""

import getpass
import http.client
import json
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

SERVERS = Path(__file__).parents[2] / "build/servers"
PASSWORD = "open-sesame"
S3_KEYS = {"AWS_ACCESS_KEY_ID": "fleet", "AWS_SECRET_ACCESS_KEY": "s3/secret+words"}


def free_ports(count):
    with ExitStack() as stack:
        address = ("127.0.0.1", 0)
        held = [
            stack.enter_context(socket.create_server(address)) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in held]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def serving(command, port, folder):
    def listens():
        assert server.poll() is None, (folder / "output").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (folder / "output").open("w") as log:
        server = subprocess.Popen(
            command, cwd=folder, env={}, stdout=log, stderr=log, start_new_session=True
        )
    try:
        wait_for(listens)
        yield
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


class Nginx:
    """It keeps what is put under `root`. Some of its folders misbehave."""

    def __init__(self, folder):
        self.folder, self.root = folder, folder / "root"
        self.certificate = folder / "certificate.pem"
        self._deaf = socket.create_server(("127.0.0.1", 0))
        self._port, self._secure_port = free_ports(2)
        self.url = f"http://127.0.0.1:{self._port}"
        self.secure_url = f"https://127.0.0.1:{self._secure_port}"

    def requests(self, place):
        """The methods that a folder has been asked, in order."""
        lines = (self.folder / "access.log").read_text().splitlines()
        return [line.split()[0] for line in lines if f"/{place}/" in line]

    def serving(self):
        request = "req -x509 -newkey ed25519 -noenc -subj /CN=test -keyout key.pem"
        names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", self.certificate]
        openssl = [SERVERS / "bin/openssl", *request.split(), *names]
        subprocess.run(openssl, cwd=self.folder, check=True, capture_output=True)
        (self.folder / "users").write_text(f"ann:{{PLAIN}}{PASSWORD}\n")
        deaf = f"http://127.0.0.1:{self._deaf.getsockname()[1]}"
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; user {getpass.getuser()} root;
            pid pid; error_log stderr; events {{}}
            http {{
              {"".join(f"{kind}_temp_path temporary;" for kind in kinds)}
              log_format short '$request_method $uri';
              access_log access.log short;
              server {{
                listen 127.0.0.1:{self._port};
                listen 127.0.0.1:{self._secure_port} ssl;
                ssl_certificate certificate.pem; ssl_certificate_key key.pem;
                root root; dav_methods PUT; create_full_put_path on;
                location /full/ {{ if ($request_method = PUT) {{ return 507; }} }}
                location /stalled/ {{
                  if ($request_method = PUT) {{ proxy_pass {deaf}; }}
                }}
                location /broken/ {{ return 500; }}
                location /moved/ {{ return 302 /elsewhere/; }}
                location /portal/ {{ return 200 '<html>Please sign in</html>'; }}
                location /trickle/ {{ limit_rate 10; }}
                location /private/ {{ auth_basic fleet; auth_basic_user_file users; }}
                location /token/ {{ if ($args != sig={PASSWORD}) {{ return 403; }} }}
              }}
            }}""")
        command = [SERVERS / "usr/sbin/nginx", "-e", "stderr", "-p", self.folder]
        return serving([*command, "-c", "nginx.conf"], self._port, self.folder)


@contextmanager
def seaweedfs(folder):
    """Gives the variables with which its S3 can be used."""
    access, secret = S3_KEYS.values()
    identity = {
        "name": "fleet",
        "credentials": [{"accessKey": access, "secretKey": secret}],
        "actions": ["Admin", "Read", "Write"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = "s3", "master", "volume", "filer"
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = free_ports(len(names))
    command = [SERVERS / "bin/weed", "server", "-dir=.", "-s3", "-s3.config=s3.json"]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=16"]
    command += [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]

    def has_volumes():
        """Just after it starts, a PUT that had to wait for one would be slow."""
        master = http.client.HTTPConnection("127.0.0.1", ports[2], timeout=60)
        master.request("GET", "/vol/grow?collection=kernels&count=7")
        return master.getresponse().status == 200

    with serving(command, ports[0], folder):
        wait_for(has_volumes)
        yield S3_KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports[0]}"}
