"""Tools for results."""

from itertools import islice
from typing import Annotated, Any

from msgspec import Meta

from guida_cli.errors import UsageError
from guida_cli.mcp.replies import Excerpt, Page
from guida_cli.mcp.tool import DESTROYS, READS, Changed, Offset, Paged, Tool
from guida_cli.operations.forms import outcomes
from guida_cli.operations.results import results
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.forms.outcomes import Status
from guida_cli.store.results.results import Collection, Direction, Result, Sort

Name = Annotated[str, Meta(description="A collection's name, as list_collections gives it.")]


class ListCollections(Paged, frozen=True):
    """The collections that scripts have stored results in, each with its count."""

    def run(self, workspace: Workspace) -> Page[Collection]:
        return self.page_of_all(results.collections(workspace))


class ListResults(Paged, frozen=True):
    """A collection's results."""

    collection: Name
    sort: Sort = "createdAt"
    order: Direction = "asc"

    def run(self, workspace: Workspace) -> Page[Result]:
        page = self.page(
            lambda *bounds: results.page(workspace, self.collection, self.sort, self.order, *bounds)
        )
        return _of_a_collection(workspace, self.collection, page)


class SearchResults(Paged, frozen=True):
    """The results whose key or data holds a text, in any letter case, the oldest first."""

    collection: Name
    text: str

    def run(self, workspace: Workspace) -> Page[Result]:
        page = self.page_of_first(lambda limit: results.search(workspace, self.collection, self.text, limit))
        return _of_a_collection(workspace, self.collection, page)


class ListOutcomes(Paged, frozen=True):
    """What became of each row of a queue, or of a batch's or a dispatcher's latest list, in the input's order."""

    name: str
    status: tuple[Status, ...] = ()

    def run(self, workspace: Workspace) -> Page[dict[str, Any]]:
        with outcomes.sheet_of(workspace, self.name, self.status) as sheet:
            return self.page_of_first(lambda limit: list(islice(sheet.rows(), limit)))


class GetResult(Tool, frozen=True):
    """One result, by its key."""

    effect = READS
    collection: Name
    key: str

    def run(self, workspace: Workspace) -> Result:
        return results.get(workspace, self.collection, self.key)


class ReadResultData(Tool, frozen=True):
    """A result's data as JSON text, a stretch at a time. For data that came cut."""

    effect = READS
    collection: Name
    key: str
    offset: Offset = 0

    def run(self, workspace: Workspace) -> Excerpt:
        return Excerpt.of(results.get(workspace, self.collection, self.key).data, self.offset)


class ClearCollection(Tool, frozen=True):
    """Delete all of a collection's results for good."""

    effect = DESTROYS
    collection: Name

    def run(self, workspace: Workspace) -> Changed:
        return Changed(results.clear(workspace, self.collection))


def _of_a_collection(workspace: Workspace, collection: str, page: Page[Result]) -> Page[Result]:
    """Returns the page, but refuses an unknown collection, since an empty page would hide a misspelt name."""
    if not (page.items or results.page(workspace, collection, "createdAt", "asc", 1, 0)):
        raise UsageError(results.unknown(workspace, collection))
    return page
