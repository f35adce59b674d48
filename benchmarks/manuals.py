"""Real manuals from Debian's packages, under nginx on loopback."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import BenchmarkError

MANUALS = {"Python": "python3*/html", "PostgreSQL": "postgresql-doc-*/html"}
_CONFIG = """daemon off; master_process off; pid nginx.pid; error_log stderr crit; events {}
http { include /etc/nginx/mime.types; charset utf-8; access_log off; server { listen 127.0.0.1:%d; root %s; } }"""


def folder_of(name: str) -> Path:
    if not (found := list(Path("/usr/share/doc").glob(MANUALS[name]))):
        raise BenchmarkError(f"the {name} manual is not installed; `sh tests/real/install.sh` installs it")
    return max(found)


@contextmanager
def serve_folder(root: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with TemporaryDirectory() as home:
        (config := Path(home, "nginx.conf")).write_text(_CONFIG % (port, root))
        with subprocess.Popen(["/usr/sbin/nginx", "-p", home, "-c", config]) as nginx:
            try:
                while not Path(home, "nginx.pid").exists() and nginx.poll() is None:
                    time.sleep(0.02)
                yield f"http://127.0.0.1:{port}"
            finally:
                nginx.terminate()
