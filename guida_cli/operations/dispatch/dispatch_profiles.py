"""What dispatchers have learned or been pinned to, and forecasts from that."""

from collections.abc import Callable

from msgspec import Struct, structs

from guida_cli.errors import UsageError
from guida_cli.operations.dispatch.dispatches import SUSPENDED, declared
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.dispatch import profiles
from guida_cli.rules.dispatch.profiles import BlockRate, Forecast, PaceProfile
from guida_cli.store.dispatch import dispatch_history, dispatches

_SHORTEST_PAUSE = 0.001


class ProfileStatus(Struct, frozen=True, rename="camel"):
    """`block` and `pause` are what the next dispatch starts from."""

    dispatcher: str
    origin: str
    """configured, learned or pinned."""
    block: int
    pause: float
    configured: BlockRate
    learned: BlockRate | None
    pinned: BlockRate | None
    child_seconds: float | None
    server_seconds: dict[str, float]


def show(workspace: Workspace, name: str) -> ProfileStatus:
    config = declared(workspace, name)
    with workspace.db.read() as tx:
        profile = dispatch_history.profile(tx, name).under(config)
    start, learned = profiles.starting_pace(config, profile, workspace.schedules.servers), profile.learned
    return ProfileStatus(
        dispatcher=name,
        origin=start.origin,
        block=start.block,
        pause=round(start.block / start.rate, 3),
        configured=profiles.configured(config),
        learned=learned.block_rate if learned else None,
        pinned=profile.pinned,
        child_seconds=learned.child_seconds if learned else None,
        server_seconds=learned.server_seconds if learned else {},
    )


def pin(workspace: Workspace, name: str, block: int | None, pause: float | None) -> ProfileStatus:
    """Fixes a dispatcher's block and pause. One that is not given keeps its current value."""
    now = show(workspace, name)
    if pause is not None and pause < _SHORTEST_PAUSE:
        raise UsageError(f"a pause is at least {_SHORTEST_PAUSE:g}s")
    pinned = BlockRate(block or now.block, max(pause or now.pause, _SHORTEST_PAUSE))
    return _change(workspace, name, lambda profile: structs.replace(profile, pinned=pinned))


def unpin(workspace: Workspace, name: str) -> ProfileStatus:
    return _change(workspace, name, lambda profile: structs.replace(profile, pinned=None))


def delete(workspace: Workspace, name: str) -> ProfileStatus:
    return _change(workspace, name, lambda _: PaceProfile())


def preview(workspace: Workspace, name: str, total: int, rules: str | None = None) -> Forecast:
    config = declared(workspace, name)
    config = structs.replace(config, rules=rules or config.rules)
    with workspace.db.read() as tx:
        profile = dispatch_history.profile(tx, name).under(config)
        suspended = dispatches.suspended(tx)
    forecast = profiles.forecast(config, profile, workspace.schedules.servers, total)
    return structs.replace(forecast, light="red", reason=SUSPENDED) if suspended else forecast


def _change(workspace: Workspace, name: str, change: Callable[[PaceProfile], PaceProfile]) -> ProfileStatus:
    config = declared(workspace, name)
    with workspace.db.write() as tx:
        tx.lock(f"dispatcher {name}")
        dispatch_history.save_profile(tx, name, change(dispatch_history.profile(tx, name).under(config)))
    return show(workspace, name)
