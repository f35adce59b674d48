"""A view says what to show and which actions it offers. The console calls it off the UI thread."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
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
    """If true, a cursor on the first line stays there as records arrive."""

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
        """The actions on the selected record."""
        return ()

    def general_controls(self) -> Iterable["Control"]:
        """The actions that need no record."""
        return ()


class ReplaceView(Struct, frozen=True):
    """A view that takes the place of the current one, as when a filter changes."""

    view: View[Any]


class Question(Struct, frozen=True):
    text: str
    if_yes: "Step"


class Ask(Struct, frozen=True):
    text: str
    then: Callable[[str], "Step"]
    default: str = ""


class PromptField(Struct, frozen=True):
    name: str
    label: str
    default: str = ""
    hint: str = ""
    choices: Sequence[str] = ()


class Form(Struct, frozen=True):
    """It stays open for as long as `then` raises an error."""

    title: str
    fields: Callable[[Mapping[str, str]], Sequence[PromptField]]
    """Given the answers so far, since a choice may bring other fields."""
    then: Callable[[Mapping[str, str]], "Step"]


Step = str | View[Any] | ReplaceView | Question | Ask | Form | Callable[[], "Step"]
"""An action's result: a message, a view to open, a question, or a function that returns one of these."""


class Control(Struct, frozen=True):
    key: str
    label: str
    step: Step


def next_choice(choices: Sequence[R], current: R) -> R:
    """Returns the next choice, wrapping around."""
    return choices[(choices.index(current) + 1) % len(choices)]
