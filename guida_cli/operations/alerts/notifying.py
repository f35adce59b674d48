"""Alerts as people and notifiers get them, and the store's side of sending them."""

import re
from collections.abc import Mapping
from contextlib import suppress

from msgspec import DecodeError, Struct, json, structs

from guida_cli import masking
from guida_cli.config import queues
from guida_cli.config.durations import Duration
from guida_cli.config.notify import ALL_BUT_SUCCESS, NotifierConfig, Notifiers
from guida_cli.config.schedules import Schedules, load_schedules
from guida_cli.errors import GuidaError, UsageError
from guida_cli.operations.dispatch import dispatches
from guida_cli.operations.results import results
from guida_cli.operations.schedules import schedules
from guida_cli.operations.workspace import SCHEDULES_FILE, Workspace
from guida_cli.rules.schedules.jobs import resolved_command, resolved_secret
from guida_cli.rules.text import message
from guida_cli.store.alerts import alerts, deliveries, pool_alerts
from guida_cli.store.alerts.alerts import Alert
from guida_cli.store.alerts.deliveries import Delivery
from guida_cli.store.transaction import Tx, chunks
from guida_cli.store.work import pools

_LAST_GOOD = "notifiers.json"
_MAY_HAVE_URLS = re.compile(b"notify|heartbeat")


class ListedAlert(Alert, frozen=True):
    unsent: list[str]
    """The notifiers that have tried in vain to get it, or are about to."""


class Declared(Struct, frozen=True):
    notifiers: Notifiers = {}
    at: float = 0.0
    """When their file was saved."""


def latest(workspace: Workspace, limit: int | None, offset: int = 0) -> list[ListedAlert]:
    """The newest first."""
    dispatches.tidy(workspace)
    schedules.tidy(workspace)
    with workspace.db.read() as tx:
        is_unsettled = pool_alerts.is_unsettled(tx)
    if is_unsettled:
        workspace.db.tidy(pool_alerts.settle)
    unsent: dict[int, list[str]] = {}
    with workspace.db.read() as tx:
        found = alerts.latest(tx, limit, offset)
        for some in chunks(found):
            for id, notifier in deliveries.unsent(tx, [one.id for one in some]):
                unsent.setdefault(id, []).append(notifier)
    return [ListedAlert(**structs.asdict(one), unsent=unsent.get(one.id, [])) for one in found]


def declared(workspace: Workspace) -> Declared:
    """While the file cannot be read, those of its last good version, which must tell of just that."""
    path, copy = workspace.root / SCHEDULES_FILE, workspace.state_dir / _LAST_GOOD
    try:
        file = load_schedules(path) if _MAY_HAVE_URLS.search(path.read_bytes()) else Schedules()
    except FileNotFoundError:
        return Declared()
    except (UsageError, OSError):
        with suppress(OSError, DecodeError):
            return json.decode(
                copy.read_bytes(), type=Declared, dec_hook=lambda _, seconds: Duration(seconds)
            )
        return Declared()
    _mask_urls(file)
    return _kept(workspace, file.notifiers)


def _mask_urls(file: Schedules) -> None:
    """Resolving them masks them. Any script or command may quote one, long before it is first used."""
    notifiers = [one for one in file.notifiers.values() if isinstance(one, NotifierConfig)]
    urls = [one.webhook or one.url for one in notifiers] + [task.heartbeat for task in file.tasks.values()]
    for url in filter(None, urls):
        with suppress(UsageError):
            resolved_secret(url, "", file.parameters)
    for command in filter(None, (one.command for one in notifiers)):
        with suppress(UsageError):
            masking.add_command(resolved_command(command, ""))


def _kept(workspace: Workspace, notifiers: Notifiers) -> Declared:
    found, copy = Declared(notifiers), workspace.state_dir / _LAST_GOOD
    with suppress(OSError, GuidaError):
        found = Declared(notifiers, (workspace.root / SCHEDULES_FILE).stat().st_mtime)
        text = json.encode(found, enc_hook=float)
        if (copy.read_bytes() != text) if copy.exists() else notifiers:
            results.to_file(workspace.private_folder() / _LAST_GOOD, lambda out: out.write(text))
    return found


def has_work(tx: Tx, declared: Declared, *, at_once: bool = False) -> bool:
    return pool_alerts.is_unsettled(tx) or bool(
        declared.notifiers
        and (deliveries.any_unrouted(tx) or deliveries.due(tx, declared.notifiers, at_once=at_once))
    )


def take_work(tx: Tx, declared: Declared, process_id: str, *, at_once: bool) -> list[tuple[Delivery, Alert]]:
    """Returns what this process is now to send. One that knows of no notifier leaves alerts to those that do."""
    tx.alone()
    pool_alerts.settle(tx)
    if not declared.notifiers:
        return []
    wanted = {
        name: one.on if isinstance(one, NotifierConfig) else ALL_BUT_SUCCESS
        for name, one in declared.notifiers.items()
    }
    deliveries.route(tx, wanted, declared.at)
    due = deliveries.due(tx, wanted, at_once=at_once)
    for one in due:
        deliveries.claim(tx, one, process_id)
    return [(one, alerts.get(tx, one.alert_id)) for one in due]


def prepare_tick(workspace: Workspace, problems: Mapping[str, str]) -> bool:
    """Notes what is wrong with the config files. Returns whether the tick has an alert to raise or to send."""
    with workspace.db.read() as tx:
        told = {(one.name, one.text) for one in alerts.open_ones(tx, "config")}
    now = {(name, message(text)) for name, text in problems.items()}
    if now - told or any(name not in problems for name, _ in told):
        with workspace.db.write() as tx:
            note_problems(tx, problems)
            if queues.FILE_NAME in problems or not any(pool.state != "stopped" for pool in pools.every(tx)):
                note_problems(tx, problems, of_pools=True)
    # A tick has read the file already, and one with nothing to do is to be quick.
    notifiers = (
        declared(workspace) if SCHEDULES_FILE in problems else _kept(workspace, workspace.schedules.notifiers)
    )
    with workspace.db.read() as tx:
        return has_work(tx, notifiers, at_once=True)


def note_problems(tx: Tx, problems: Mapping[str, str], *, of_pools: bool = False) -> None:
    """Raises an alert for each task or file that is newly wrong, and a recovery for each that is mended.

    The problems are all those of `queues.json` and its scripts, or else all those of `schedules.toml`.
    """
    tx.lock("config alerts")
    for name in {one.name for one in alerts.open_ones(tx, "config")} - problems.keys():
        if (name == queues.FILE_NAME) == of_pools:
            alerts.recover(tx, "config", name, "it has been mended")
    for name, text in problems.items():
        if not alerts.is_told(tx, "config", name, text):
            alerts.add(
                tx,
                ["failure"],
                "config",
                name,
                text,
                ["Mend it, and see that it holds: `guida check`"],
                logged=True,
            )
