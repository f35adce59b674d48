import pytest
import pytest_asyncio

from guida_cli.config.browser import BrowserOptions
from guida_cli.network.identity import Identity
from guida_cli.pages.chromium.browser import Chromium
from guida_cli.pages.plain.group import PlainTabs
from tests.pages.chromium.site import Site
from tests.pages.chromium.worker import Worker


@pytest.fixture
def site():
    site = Site()
    yield site
    site.close()


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def chromium():
    chromium = Chromium()
    yield chromium
    await chromium.close()


@pytest_asyncio.fixture(loop_scope="module")
async def pool(chromium, tmp_path):
    """Makes a group of tabs with the given options, and returns a worker for each."""
    groups, identities = [], []

    def pool(count=1, **options):
        identities.append(identity := Identity(BrowserOptions(**options)))
        is_plain = identity.options.render == "http"
        groups.append(PlainTabs(identity) if is_plain else chromium.tabs(identity, count=count))
        return [Worker(groups[-1].tab(index), tmp_path) for index in range(count)]

    yield pool
    for group in groups + identities:
        await group.close()


@pytest.fixture
def g(pool):
    return pool()[0]
