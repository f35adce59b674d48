import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
