"""A progress bar for work that turns out to be long."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Self, TypeVar

from guida_cli.cli import output

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

_SHOWN_AFTER_SECONDS = 0.5
_THINGS_A_READING = 500


class Bar:
    """Shows nothing off a terminal, or for work that is over in a moment."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _SHOWN_AFTER_SECONDS if output.stderr().isatty() else float("inf")
        self._progress: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._progress:
            self._progress.stop()

    def over(self, things: Iterable[T], reading: Callable[[int], tuple[str, float, float]]) -> Iterator[T]:
        """Passes things through. Now and then, `reading` turns their count into a label, a part and a whole."""
        for number, thing in enumerate(things):
            if not number % _THINGS_A_READING:
                self.show(*reading(number))
            yield thing

    def show(self, label: str, done: float, total: float | None) -> None:
        if time.monotonic() < self._due:
            return
        progress = self._progress = self._progress or _started()
        task = progress.tasks[0]
        if task.description != label:
            progress.reset(task.id, description=label)
        progress.update(task.id, completed=done, total=total)


def _started() -> "Progress":
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(complete_style="green", pulse_style="green"),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=output.console(output.stderr()),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    progress.add_task("")
    progress.start()
    return progress
