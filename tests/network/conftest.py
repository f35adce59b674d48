from contextlib import closing

import pytest

from tests.pages.chromium.site import Site


@pytest.fixture
def site():
    with closing(Site()) as site:
        yield site


@pytest.fixture
def elsewhere():
    """Another origin."""
    with closing(Site()) as site:
        yield site
