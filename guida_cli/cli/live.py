"""A display that keeps itself up to date."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO, TypeVar

from guida_cli.cli import output

if TYPE_CHECKING:
    from rich.console import RenderableType

T = TypeVar("T")


@contextmanager
def live(
    read: Callable[[], T],
    renderable: Callable[[T], "RenderableType"],
    plain_lines: Callable[[T], str],
    stream: TextIO,
    every: float = 60,
) -> Iterator[None]:
    """Off a terminal, it prints the plain lines whenever they have changed, looking `every` so many seconds."""
    if stream.isatty():
        from rich.live import Live

        with Live(
            get_renderable=lambda: renderable(read()),
            console=output.console(stream),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ):
            yield
        return
    over = threading.Event()

    def print_changes() -> None:
        shown = ""
        while not over.wait(every):
            if (lines := plain_lines(read())) != shown:
                for line in lines.splitlines():
                    output.say(line, to=stream)
                shown = lines

    thread = threading.Thread(target=print_changes, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
