from contextlib import closing

import pytest

from tests.crawls.conftest import new_site, site  # noqa: F401
from tests.dispatch.conftest import target  # noqa: F401
from tests.schedules.conftest import declare  # noqa: F401
from tests.unattended.receivers import Mailbox, Webhook

OPS = """[notify.ops]\nwebhook = "${env('HOOK')}"\n"""


@pytest.fixture
def hook(project):
    """Its URL is in `.env`, and OPS declares it."""
    with closing(Webhook()) as made:
        project.write(".env", f"HOOK={made.url}\n")
        project.write("schedules.toml", OPS)
        yield made


@pytest.fixture
def mailbox():
    with closing(Mailbox()) as made:
        yield made
