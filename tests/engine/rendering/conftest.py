from contextlib import closing

import pytest

from tests.engine.crawls.site import Site

SCRIPT = {"Content-Type": "text/javascript"}


@pytest.fixture
def site():
    with closing(Site()) as site:
        yield site


@pytest.fixture
def other_site():
    with closing(Site()) as site:
        yield site
