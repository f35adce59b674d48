"""The workspace's saved sign-ins."""

from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from guida_cli.config.browser import BrowserOptions
from guida_cli.errors import GuidaError
from guida_cli.network.session_files import SessionFile
from guida_cli.operations.workspace import Workspace
from guida_cli.store import queues

_FOLDER = "sessions"


class Saved(Struct, frozen=True, rename="camel"):
    session: str
    path: str
    cookies: int
    held_queues: list[str]
    """Queues whose pools use the session, and which a script has put on hold."""


def folder(workspace: Workspace) -> Path:
    return workspace.state_dir / _FOLDER


def file(workspace: Workspace, name: str) -> SessionFile:
    return SessionFile(folder(workspace), name)


def signed_in_at(workspace: Workspace, options: BrowserOptions) -> float | None:
    """Returns when the options' session was signed in, or None if they name none. Raises UsageError if missing."""
    return file(workspace, options.session).read().signed_in_at if options.session else None


def in_use(workspace: Workspace) -> list[BrowserOptions]:
    """The `browser` tables that name a session."""
    config, declared = workspace.config, workspace.schedules
    users: list[Any] = [*config.pools, *config.reviews, *declared.dispatchers.values()]
    users += [task.batch for task in declared.tasks.values() if task.batch]
    return [user.browser for user in users if user.browser.session]


def options_for(workspace: Workspace, name: str) -> BrowserOptions:
    """Returns the browser options of the session's first user, since a site may tie a sign-in to them."""
    theirs = next((options for options in in_use(workspace) if options.session == name), BrowserOptions())
    return BrowserOptions(proxy=theirs.proxy, user_agent=theirs.user_agent, locale=theirs.locale)


def options_to_use(workspace: Workspace, name: str | None) -> BrowserOptions:
    """Returns the browser options for a script that is run by itself with this session."""
    if name is None:
        return BrowserOptions()
    return structs.replace(options_for(workspace, name), session=file(workspace, name).name)


def save(workspace: Workspace, name: str, state: dict[str, Any]) -> Saved:
    if not (state["cookies"] or state["origins"]):
        raise GuidaError(
            f'the site stored nothing in the browser, so the session "{name}" was not saved. '
            "Sign in before you close the window"
        )
    workspace.private_folder(_FOLDER)
    saved = file(workspace, name)
    saved.replace(state["cookies"], state["origins"])
    return Saved(name, workspace.shown(saved.path), len(state["cookies"]), _held(workspace, name))


def _held(workspace: Workspace, name: str) -> list[str]:
    users = [pool.queue for pool in workspace.config.pools if pool.browser.session == name]
    with workspace.db.read() as tx:
        return [queue for queue in users if queues.snapshot(tx, queue, 0).hold_reason]
