"""The workspace's saved sign-ins."""

from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from guida_cli.config.browser import BrowserOptions
from guida_cli.errors import GuidaError, UsageError
from guida_cli.network.session_files import SessionFile
from guida_cli.operations.workspace import Workspace
from guida_cli.store.work import queues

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
    return SessionFile(folder(workspace), name, workspace.root)


def signed_in_at(workspace: Workspace, options: BrowserOptions) -> float | None:
    """Returns when the options' session was signed in, or None if they name none.

    A session that is missing raises UsageError, or gives 0 if a login script will make it.
    """
    if not options.session_name:
        return None
    saved = file(workspace, options.session_name)
    return 0 if options.login and not saved.path.exists() else saved.read().signed_in_at


def tries_file(workspace: Workspace, name: str) -> Path:
    """Where processes count the runs of a session's login script."""
    return workspace.private_folder(_FOLDER) / f"{name.replace('/', '-')}.tries"


def located(workspace: Workspace, options: BrowserOptions) -> BrowserOptions:
    """The options with the path of their CA made absolute."""
    return structs.replace(options, ca=str(workspace.root / options.ca)) if options.ca else options


def browser_tables(workspace: Workspace) -> list[BrowserOptions]:
    config, declared = workspace.config, workspace.schedules
    users: list[Any] = [*config.pools, *config.reviews, *declared.dispatchers.values()]
    users += [task.batch for task in declared.tasks.values() if task.batch]
    return [user.browser for user in users]


def options_for(workspace: Workspace, name: str) -> BrowserOptions:
    """Returns the browser options of the session's first user, since a site may tie a sign-in to them."""
    theirs = next(
        (options for options in browser_tables(workspace) if name in (options.session_name, options.login)),
        BrowserOptions(),
    )
    kept = ("proxy", "user_agent", "locale", "ca", "insecure", "headers", "login", "signed_out")
    return located(workspace, BrowserOptions(**{key: getattr(theirs, key) for key in kept}))


def options_to_use(workspace: Workspace, name: str | None) -> BrowserOptions:
    """Returns the browser options for a script that is run by itself with this session."""
    if name is None:
        return BrowserOptions()
    options = options_for(workspace, name)
    if name == options.login:
        tables = (table for table in browser_tables(workspace) if table.login == name)
        return structs.replace(options, session=next(tables).session)
    chosen, scripted = (
        file(workspace, name),
        {one.session_name for one in browser_tables(workspace) if one.login},
    )
    if scripted and not (options.login or chosen.path.exists()):
        raise UsageError(
            f'there is no session "{name}". These have a login script: {", ".join(sorted(map(str, scripted)))}. '
            f"For another, run `guida login {name} URL`"
        )
    return structs.replace(options, session=chosen.name)


def options_to_look_with(
    workspace: Workspace, queue: str | None, session: str | None, login: str | None
) -> BrowserOptions:
    """Returns the options of a pool's or a session's browser, for a look at a page that is drawn in Chromium."""
    if queue and (session or login):
        raise UsageError("--pool signs in as that pool does, so give no --session or --login with it")
    options = workspace.pool(queue).browser if queue else options_to_use(workspace, session)
    return structs.replace(options, render="browser", login=login or options.login)


def save(workspace: Workspace, name: str, state: dict[str, Any]) -> Saved:
    if not (state["cookies"] or state["origins"]):
        raise GuidaError(
            f'the site stored nothing in the browser, so the session "{name}" was not saved. '
            "Sign in before you close the window"
        )
    workspace.private_folder(_FOLDER)
    saved = file(workspace, name)
    saved.path.parent.mkdir(parents=True, exist_ok=True)
    saved.replace(state["cookies"], state["origins"])
    return Saved(name, workspace.shown(saved.path), len(state["cookies"]), _held(workspace, name))


def _held(workspace: Workspace, name: str) -> list[str]:
    users = [pool.queue for pool in workspace.config.pools if pool.browser.session_name == name]
    with workspace.db.read() as tx:
        return [queue for queue in users if queues.snapshot(tx, queue, 0).hold_reason]
