"""Starts software that nobody here wrote, on loopback and with its telemetry off."""

import os
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.harness import REPOSITORY, until

REAL = REPOSITORY / ".venv/real"
APPS = Path(__file__).with_name("apps")
PYTHON = REAL / "bin/python"

_QUIET = {"GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
_NGINX = """daemon off; pid nginx.pid; error_log stderr; user root; events {}
http { include /etc/nginx/mime.types; charset utf-8; server { listen 127.0.0.1:%d; %s } }"""


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


@pytest.fixture
def project(project):
    """Its browser can reach nothing but loopback, whatever fonts and counters an app may want."""
    project.patience = 1000
    project.env |= {"all_proxy": "http://127.0.0.1:9", "no_proxy": ""}
    project.env = {name: value for name, value in project.env.items() if not name.lower().startswith("http")}
    project.env.pop("NO_PROXY", None)
    return project


@pytest.fixture
def serve(tmp_path_factory):
    """Runs a command, in which PORT stands for a free port, and returns its URL."""

    def serve(*command, folder=None, prepare=lambda port: None, port=0, **variables):
        with socket.create_server(("127.0.0.1", port)) as free:
            port = free.getsockname()[1]
        prepare(port)
        log = tmp_path_factory.mktemp("server") / "log"
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
        process = subprocess.Popen(
            [str(part).replace("PORT", str(port)) for part in command],
            cwd=folder or log.parent,
            env=environment | _QUIET | {"PYTHONDONTWRITEBYTECODE": "1"} | variables,
            stdout=running.enter_context(log.open("w")),
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        running.callback(process.wait)
        running.callback(os.killpg, process.pid, signal.SIGKILL)
        until(lambda: is_listening(port) or process.poll() is not None, "the server")
        assert process.poll() is None, log.read_text()
        return f"http://127.0.0.1:{port}"

    with ExitStack() as running:
        yield serve


@pytest.fixture
def serve_folder(serve, tmp_path_factory):
    """Serves a folder with nginx, and npm's packages under /npm/."""

    def serve_folder(root, log="off", rules="", packages=REAL):
        home = tmp_path_factory.mktemp("nginx")
        places = (
            f"root {root}; access_log {log}; {rules} location /npm/ {{ alias {packages}/node_modules/; }}"
        )

        def prepare(port):
            (home / "nginx.conf").write_text(_NGINX % (port, places))

        return serve("/usr/sbin/nginx", "-p", home, "-c", home / "nginx.conf", prepare=prepare)

    return serve_folder


@pytest.fixture
def django(serve, tmp_path_factory):
    """Starts the admin of `apps/shop`, with the user "clerk". Returns its URL and its folder."""

    def django(**more):
        home = tmp_path_factory.mktemp("django")
        variables = {"DJANGO_SETTINGS_MODULE": "shop.settings", "PYTHONPATH": str(APPS)} | more
        environment = os.environ | variables | {"PYTHONDONTWRITEBYTECODE": "1"}
        environment["DJANGO_SUPERUSER_PASSWORD"] = "correct horse"
        user = "createsuperuser --noinput --username clerk --email a@b.test"
        for command in ("migrate", "migrate --run-syncdb", user):
            subprocess.run([PYTHON, "-m", "django", *command.split()], cwd=home, env=environment, check=True)
        command = ("-m", "django", "runserver", "--noreload", "127.0.0.1:PORT")
        return serve(PYTHON, *command, folder=home, **variables), home

    return django
