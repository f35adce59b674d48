"""The path to a document's repeated node, such as `orders.order`."""

from collections.abc import Iterable
from difflib import get_close_matches

from guida_cli.formats.inputfile import InputFile
from guida_cli.formats.jsontext import MAX_DEPTH
from guida_cli.formats.record import Record, quote

_NAMES_KEPT = 100


class RecordPath:
    """Tracks how far a reader gets along the path, so that a misspelled one is an error and not an empty list."""

    def __init__(self, file: InputFile) -> None:
        self.steps = (file.records or "").split(".")
        self._file = file
        self._reached = 0
        self._beside: dict[str, None] = {}
        if not all(self.steps) or len(self.steps) > MAX_DEPTH:
            problem = f"{file.records_option(file.records or '')} is not a path. Join names with dots."
            raise file.error(None, problem)

    @property
    def lacks_only_the_last_step(self) -> bool:
        return self._reached == len(self.steps) - 1

    def follows(self, depth: int, name: str) -> bool:
        """Whether a name that was met `depth` steps along the path is its next step."""
        if name != self.steps[depth]:
            if depth == self._reached and len(self._beside) < _NAMES_KEPT:
                self._beside[name[:100]] = None
            return False
        if depth == self._reached:
            self._reached, self._beside = depth + 1, {}
        return True

    def ends_in_empty_list(self) -> None:
        """Accepts the rest of the path, since an empty list on the way has no members to check it against."""
        self._reached = len(self.steps)

    def nearest(self) -> str | None:
        spellings = {name.casefold(): name for name in self._beside}
        close = get_close_matches(self.steps[self._reached].casefold()[:100], spellings, n=1)
        return spellings[close[0]] if close else None

    def check_found(self) -> None:
        if self._reached == len(self.steps):
            return
        inside = quote(".".join(self.steps[: self._reached])) if self._reached else "the top level"
        if nearest := self.nearest():
            hint = f"Did you mean {quote(nearest)}?"
        else:
            hint = f"It has {_listed(self._beside)}." if self._beside else "It has no names in it."
        raise self._file.error(
            None, f"records: there is no {quote(self.steps[self._reached])} in {inside}. {hint}"
        )

    def lone(self, record: Record) -> list[Record]:
        """Handles a path that ends in a single value. JSON made from XML writes a list of one as an object."""
        value, path = record.value, ".".join(self.steps)
        if value is None:
            return []
        if not isinstance(value, dict):
            raise self._file.error(record.place, f"records: {quote(path)} is one value. Point it at a list.")
        if len(value) == 1 and isinstance(next(iter(value.values())), list):
            longer = quote(f"{path}.{next(iter(value))}")
            raise self._file.error(record.place, f"records: {quote(path)} holds a list. Write {longer}.")
        return [record]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(quote, list(names)[:10]))
