import json
import os
import signal
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.engine.alerts.receivers import OPS, Mailbox, Webhook
from tests.engine.crawls.site import Site
from tests.engine.dispatch.target import Target
from tests.harness import Project
from tests.postgres import Postgres

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

# Under nohup or as a background job these are ignored, and the commands that tests signal would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

# install-tools.sh makes it where Lightpanda does not run by itself.
if (_lightpanda := Path(sys.prefix, "lightpanda")).exists():
    os.environ.setdefault("GUIDA_LIGHTPANDA", str(_lightpanda))


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture
def store():
    return "sqlite"


@pytest.fixture
def project(tmp_path, store, request):
    made = Project(
        tmp_path, request.getfixturevalue("postgres").new_database() if store == "postgres" else None
    )
    yield made
    made.close()


@pytest.fixture
def hook(project):
    """A webhook receiver. Its URL is in `.env`, and OPS declares it."""
    with closing(Webhook()) as made:
        project.write(".env", f"HOOK={made.url}\n")
        project.write("schedules.toml", OPS)
        yield made


@pytest.fixture
def mailbox():
    with closing(Mailbox()) as made:
        yield made


@pytest.fixture
def target():
    made = Target()
    yield made
    made.close()


@pytest.fixture
def declare(project):
    """Writes schedules.toml, and files named as keyword arguments: `job_py` is job.py."""

    def write(toml, **files):
        for name, text in files.items():
            project.write(".".join(name.rsplit("_", 1)), text if isinstance(text, str) else json.dumps(text))
        project.write("schedules.toml", toml)

    return write


@pytest.fixture
def new_site():
    made = []
    yield lambda: made.append(Site()) or made[-1]
    for one in made:
        one.close()


@pytest.fixture
def site(new_site):
    return new_site()
