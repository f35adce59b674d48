"""What scripts have stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from json import loads
from typing import Any

from rich.console import RenderableType
from textual.geometry import Size

from guida_cli.console import text
from guida_cli.console.view import Ask, Control, View
from guida_cli.console.views import history
from guida_cli.operations.crawls.changes import Change, LastPass
from guida_cli.operations.results import results
from guida_cli.store.crawls.changes import Kind
from guida_cli.store.results.results import Collection, Result


class Collections(View[Collection]):
    title = "Results"
    columns = ("Collection", "Results")

    def read(self, limit: int, offset: int) -> list[Collection]:
        return results.collections(self.workspace)[offset:][:limit]

    def cells(self, found: Collection) -> Sequence[Any]:
        return found.collection, found.count

    def detail(self, found: Collection, room: Size) -> RenderableType:
        return text.facts({"To export": f"guida store export {found.collection} -o {found.collection}.csv"})

    def when_empty(self) -> str:
        return "There are no results yet. A script stores one with g.store.put(collection, key, data)."

    def controls(self, found: Collection) -> Iterator[Control]:
        yield Control("enter", "Open", Results(self.workspace, found.collection))
        yield Control("c", "Changes", ChangesView(self.workspace, found.collection))

    def general_controls(self) -> Iterator[Control]:
        yield history.find_control(self.workspace)


@dataclass(frozen=True)
class ChangesView(View[tuple[Kind, Change]]):
    collection: str

    columns = ("Change", "Key", "Data")

    @property
    def title(self) -> str:
        return f"Changes in {self.collection}"

    def read(self, limit: int, offset: int) -> list[tuple[Kind, Change]]:
        return list(islice(LastPass(self.workspace, self.collection).every(loads), offset, offset + limit))

    def cells(self, found: tuple[Kind, Change]) -> Sequence[Any]:
        return found[0], found[1].key, found[1].in_words()

    def identity(self, found: tuple[Kind, Change]) -> str:
        return found[1].key

    def detail(self, found: tuple[Kind, Change], room: Size) -> RenderableType:
        change = found[1]
        return text.stack(text.words(change.key, "bold"), text.words(change.in_words()))

    def when_empty(self) -> str:
        return "The last pass found nothing new, changed or gone."


@dataclass(frozen=True)
class Results(View[Result]):
    collection: str
    match: str | None = None

    columns = ("Key", "Updated", "Data")
    newest_first = True

    @property
    def title(self) -> str:
        return f'with "{self.match}"' if self.match else self.collection

    def read(self, limit: int, offset: int) -> list[Result]:
        if self.match:
            return results.search(self.workspace, self.collection, self.match, offset + limit)[offset:]
        return results.page(self.workspace, self.collection, "createdAt", "desc", limit, offset)

    def cells(self, result: Result) -> Sequence[Any]:
        return result.key + " (gone)" * bool(result.gone_at), text.clock(result.updated_at), result.data

    def detail(self, result: Result, room: Size) -> RenderableType:
        return text.stack(text.words(result.key, "bold"), text.payload(result.data))

    def when_empty(self) -> str:
        return "No result matches."

    def general_controls(self) -> Iterator[Control]:
        yield Control(
            "/", "Search", Ask("Text in the key or the data:", lambda match: replace(self, match=match))
        )
