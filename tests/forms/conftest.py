import pytest

from tests.forms.office import Office


@pytest.fixture
def office():
    site = Office()
    yield site
    site.close()
