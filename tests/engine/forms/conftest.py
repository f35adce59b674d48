import pytest

from tests.engine.forms.office import Office


@pytest.fixture
def office():
    site = Office()
    yield site
    site.close()
