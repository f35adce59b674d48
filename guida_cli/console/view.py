"""A view says what to show and what can be done with it. The console calls it away from the screen's thread."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from msgspec import Struct
from rich.console import RenderableType
from textual.geometry import Size

from guida_cli.operations.workspace import Workspace

R = TypeVar("R")


@dataclass(frozen=True)
class View(ABC, Generic[R]):
    """A list of records, with the chosen one's details. With no columns, one record that fills the screen."""

    workspace: Workspace

    columns: ClassVar[Sequence[str]] = ()
    newest_first: ClassVar[bool] = False
    """A cursor on the first line stays there as records arrive."""

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def read(self, limit: int, offset: int) -> Sequence[R]: ...

    @abstractmethod
    def detail(self, record: R, room: Size) -> RenderableType: ...

    def cells(self, record: R) -> Sequence[Any]:
        return ()

    def identity(self, record: R) -> Hashable:
        """What the cursor follows when the list changes."""
        return next(iter(self.cells(record)), None)

    def when_empty(self) -> str:
        return "There is nothing here."

    def controls(self, record: R) -> Iterable["Control"]:
        """For the chosen record."""
        return ()

    def general_controls(self) -> Iterable["Control"]:
        """Those that need no record."""
        return ()


class Instead(Struct, frozen=True):
    """A view that takes the place of the current one, as when a filter changes."""

    view: View[Any]


class Question(Struct, frozen=True):
    text: str
    if_yes: "Step"


class Ask(Struct, frozen=True):
    text: str
    then: Callable[[str], "Step"]
    default: str = ""


Step = str | View[Any] | Instead | Question | Ask | Callable[[], "Step"]
"""Words to show, a view to open, something to ask, or work that leads to one of these."""


class Control(Struct, frozen=True):
    key: str
    label: str
    step: Step


def following(choices: Sequence[R], current: R) -> R:
    """For a key that goes round a filter's values."""
    return choices[(choices.index(current) + 1) % len(choices)]
