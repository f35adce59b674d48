import pytest
from hypothesis import HealthCheck, settings

from tests.harness import Project

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path)
    yield made
    made.close()
