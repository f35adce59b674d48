import pytest

from guida_cli.operations.crawls.changes import LastPass
from guida_cli.operations.results import results


class Crawl:
    """The declared crawl `q` of a site."""

    def __init__(self, project, site):
        self.project, self.site = project, site

    def declare(self, start="/", render="http", pool=None, **crawl):
        settings = {"queue": "q", "concurrency": 3, "maxRetries": 0, "browser": {"render": render}}
        self.project.pools(settings | {"crawl": {"start": self.site.url + start, **crawl}} | (pool or {}))
        return self

    def run(self, *options, code=0):
        """Returns the pass's report."""
        return self.project.json("crawl", "q", *options, code=code)["passes"][0]

    def records(self, collection="q"):
        found = results.stream(self.project.workspace, collection)
        return {one.key.removeprefix(self.site.url): one.data for one in found}

    def changes(self, collection="q"):
        found = LastPass(self.project.workspace, collection).whole()
        return [self.site.paths(one.key for one in kind) for kind in (found.new, found.changed, found.gone)]


@pytest.fixture
def crawl(project, site):
    return Crawl(project, site)
