"""Shell completion of the workspace's names, attached to parameters by what they are called."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from guida_cli.errors import GuidaError
from guida_cli.operations.dispatch import dispatches
from guida_cli.operations.results import results
from guida_cli.operations.work import queues
from guida_cli.operations.workspace import Workspace

Names = Callable[[Workspace], Iterable[str]]

# A script can name a queue after what a page says, and shells evaluate what they are offered.
_is_harmless = re.compile(r"[\w .,:/@+=-]+").fullmatch


def _pools(workspace: Workspace) -> list[str]:
    return [pool.queue for pool in workspace.config.pools]


def _reviews(workspace: Workspace) -> list[str]:
    return [review.queue for review in workspace.config.reviews]


def _tasks(workspace: Workspace) -> list[str]:
    return workspace.schedules.task_names


def _batches(workspace: Workspace) -> list[str]:
    return [name for name, task in workspace.schedules.tasks.items() if task.batch]


def _dispatchers(workspace: Workspace) -> list[str]:
    return list(workspace.schedules.dispatchers)


def _in_store(names: Names) -> Names:
    """Pressing Tab must not make a store."""
    return lambda workspace: names(workspace) if workspace.state_dir.is_dir() else ()


@_in_store
def _used_queues(workspace: Workspace) -> list[str]:
    with workspace.db.read() as tx:
        return queues.names(workspace, tx)


@_in_store
def _collections(workspace: Workspace) -> list[str]:
    return [found.collection for found in results.collections(workspace)]


@_in_store
def _dispatches(workspace: Workspace) -> list[str]:
    return [dispatch.id for dispatch in dispatches.overview(workspace).dispatches]


_QUEUES = (_pools, _reviews, _used_queues)
# By a command's first words and the parameter's name. The longest match counts.
_SOURCES: dict[tuple[str, str], tuple[Names, ...]] = {
    ("", "queue"): _QUEUES,
    ("", "collection"): (_collections,),
    ("workers start", "names"): (_pools,),
    ("workers run-one", "queue"): (_pools,),
    ("review", "queue"): (_reviews,),
    ("schedule", "name"): (_tasks,),
    ("schedule add", "name"): (),
    ("schedule add", "drain"): (_pools,),
    ("schedule add", "crawl"): (_pools,),
    ("crawl", "start"): (_pools,),
    ("schedule add", "dispatch"): (_dispatchers,),
    ("batch", "name"): (_batches,),
    ("dispatch", "name"): (_dispatchers,),
    ("dispatch", "id"): (_dispatchers, _dispatches),
    ("outcomes", "name"): (*_QUEUES, _batches, _dispatchers),
    ("inspect", "pool"): (_pools,),
    ("tasks", "name"): (*_QUEUES, _tasks, _dispatchers),
}


def attach(command: Any, path: str) -> None:
    for name, inner in getattr(command, "commands", {}).items():
        attach(inner, f"{path} {name}")
    for parameter in command.params:
        if keys := [key for key in _SOURCES if key[1] == parameter.name and path.startswith(key[0])]:
            # Typer's only public way in is each parameter's own declaration.
            parameter._custom_shell_complete = partial(_complete, _SOURCES[max(keys)])


def _complete(sources: Iterable[Names], context: Any, _: Any, typed: str) -> list[str]:
    given = context.find_root().params["workspace"]
    names: set[str] = set()
    for source in sources:
        # An error would land in the middle of the line that the user is typing.
        with suppress(GuidaError, OSError):
            names.update(source(Workspace.find(given and Path(given).expanduser())))
    found = sorted(name for name in names if name.startswith(typed) and _is_harmless(name))
    # Other shells quote what they insert.
    return (
        [name.replace(" ", "\\ ") for name in found]
        if os.environ["_GUIDA_COMPLETE"] == "complete_bash"
        else found
    )
