import pytest

from tests.network.sessions.club import Club


@pytest.fixture
def club():
    site = Club()
    yield site
    site.close()
