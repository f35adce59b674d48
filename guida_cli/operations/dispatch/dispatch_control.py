"""Starting and controlling dispatches. The process that runs one sees each change through the store."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from msgspec import Struct, structs

from guida_cli.config.dispatch import Rules
from guida_cli.errors import UsageError
from guida_cli.operations import sessions
from guida_cli.operations.dispatch.dispatches import (
    SUSPENDED,
    DispatchStatus,
    declared,
    find,
    recover,
    status_of,
)
from guida_cli.operations.work import records, terms
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.dispatch import profiles
from guida_cli.rules.dispatch.regulator import PaceDecision, children, within_range
from guida_cli.rules.text import count
from guida_cli.rules.times import span
from guida_cli.rules.work.transitions import Fate
from guida_cli.store.alerts import dispatch_alerts
from guida_cli.store.dispatch import dispatch_history, dispatches
from guida_cli.store.dispatch.dispatches import UNDER_WAY, Dispatch, NewDispatch, State
from guida_cli.store.transaction import Tx
from guida_cli.store.work import lists, sent_keys
from guida_cli.store.work.states import NewRecord, Resolution

IfSentSince = Literal["skip", "send"]

_STEP = 1.25


class Resolved(Struct, frozen=True, rename="camel"):
    dispatch_id: str
    state: Resolution
    records: int


def draft(
    workspace: Workspace,
    name: str,
    process_id: str | None,
    correlation_id: str | None = None,
    rules: Rules | None = None,
    *,
    origin: str | None = None,
    again: bool = False,
) -> NewDispatch:
    """Builds a dispatch without storing it. `origin` is the correlation id of the run that it is for."""
    config = declared(workspace, name)
    config = structs.replace(config, rules=rules or config.rules)
    sessions.signed_in_at(workspace, config.browser)
    recover(workspace)
    with workspace.db.read() as tx:
        profile = dispatch_history.profile(tx, name).under(config)
        given = terms.of_list(workspace, tx, config, name, origin, again=again)
    starting_pace = profiles.starting_pace(config, profile, workspace.schedules.servers)
    return NewDispatch(
        f"d-{secrets.token_hex(5)}", name, config, starting_pace, process_id, correlation_id, given
    )


def refusal(tx: Tx, name: str) -> str | None:
    """Returns why the dispatcher cannot start now, if it cannot. The answer holds until the transaction ends."""
    tx.lock(f"dispatcher {name}")
    if dispatches.suspended(tx):
        return SUSPENDED
    earlier = next((one for one in dispatches.open_ones(tx) if one.dispatcher == name), None)
    if earlier is None:
        return None
    if earlier.process_id and earlier.state != "stopped":
        return f'the dispatcher "{name}" is busy with {earlier.id}; wait for it, or stop and discard it'
    return (
        f'the dispatcher "{name}" is busy with {earlier.id}, which has '
        f"{children(earlier.counts.left)} left to launch: "
        f"`guida dispatch resume {earlier.id}` or `guida dispatch discard {earlier.id}`"
    )


def begin(tx: Tx, new: NewDispatch) -> None:
    """Stores a new dispatch, which is `loading` until its records are in."""
    if why := refusal(tx, new.dispatcher):
        raise UsageError(why)
    dispatches.create(tx, new)
    dispatch_history.save_profile(
        tx, new.dispatcher, dispatch_history.profile(tx, new.dispatcher).under(new.config)
    )


def begin_with(tx: Tx, new: NewDispatch, given: Sequence[NewRecord], *, promised: bool) -> None:
    """Starts a dispatch with its records.

    If a script has been `promised` the id, it is too late to refuse: the records fail, and can be redone.
    """
    if promised and (why := refusal(tx, new.dispatcher)):
        dispatches.create(tx, new, failure=why)
        sent_keys.add_records(tx, new.records, given)
        lists.fail_waiting(tx, new.id, why)
        dispatch_alerts.note_end(tx, new.id, new.dispatcher)
    else:
        begin(tx, new)
        sent_keys.add_records(tx, new.records, given)
        dispatches.move(tx, new.id, "running", None)


def redo(
    tx: Tx, id: str, new: NewDispatch, *, unknown: bool, rejected: bool, if_sent_since: IfSentSince | None
) -> None:
    """Starts a dispatch with another's failed records. They count as sent on that one's day."""
    old, first = dispatches.locked(tx, id), lists.get(tx, id)
    assert first
    since = old.started_at if first.terms.since is None else first.terms.since
    given = structs.replace(
        new.terms, repeat_unknown=unknown, again=if_sent_since == "send", day=first.terms.day, since=since
    )
    # Records that were sent with --again are owed, however often their keys had been sent before that.
    new = structs.replace(
        new,
        terms=structs.replace(given, once="run") if first.terms.again or first.terms.once == "run" else given,
    )
    begin(tx, new)
    wanted: dict[Fate, bool] = {"failed": True, "rejected": rejected, "unknown": unknown}
    chosen = lists.with_fates(tx, "dispatch", id, [fate for fate in wanted if wanted[fate]])
    refusals = sent_keys.refusals(tx, new.records, [(one.key or "", one.data) for one in chosen], besides=id)
    overtaken = [(one, refusal) for one, refusal in zip(chosen, refusals, strict=True) if refusal]
    if overtaken and not if_sent_since:
        raise UsageError(_sent_since(id, overtaken, unknown=unknown))
    if not chosen:
        raise UsageError(f"{id} has no failed record left to redo{_others(tx, id, new.dispatcher)}")
    # An unknown record that is left out stays listed, since nobody has yet said what became of it.
    left_out = {one.item_id for one, _ in overtaken}
    lists.redo(
        tx,
        [one for one in chosen if not (one.item_id in left_out and one.fate == "unknown")],
        new.records,
        left_out,
    )
    dispatches.move(tx, new.id, "running", f"redoing records of {id}")
    dispatches.change(tx, id, reason=f"redone as {new.id}")


def _sent_since(
    id: str, found: Sequence[tuple[lists.StoredRecord, sent_keys.Refusal]], *, unknown: bool
) -> str:
    """A key may stand for one bill, or for a customer who gets many, and only a person knows which."""
    record, refusal = found[0]
    outcome = "may have had its effect" if refusal.obstacle == "unknown" else "succeeded"
    return (
        f"{count(len(found), 'record')} of {id} went out again later, so nothing was redone: "
        f"the key {record.key!r:.80} {outcome} in {refusal.list_id}. To redo only the others: "
        f"`guida dispatch redo {id}{' --unknown' * unknown} --if-sent-since skip`. With `send`, it redoes them all"
    )


def _others(tx: Tx, id: str, dispatcher: str) -> str:
    if lists.with_fates(tx, "dispatch", id, ["unknown"], 1):
        return (
            ". Its unknown ones may have had their effect: check, "
            f"then `guida dispatch resolve {id}`, or redo them with --unknown"
        )
    if lists.with_fates(tx, "dispatch", id, ["rejected"], 1):
        return ". Its rejected ones are redone only with --rejected"
    if lists.with_fates(tx, "dispatch", dispatcher, lists.UNSUCCESSFUL, 1):
        return f". Other dispatches have some: `guida dispatch failures {dispatcher}`"
    return ""


def resolve(
    workspace: Workspace, id: str, numbers: Sequence[int], result: Resolution, keys: Sequence[str] = ()
) -> list[Resolved]:
    """Records what a person found out about those records, or else about all unknown ones.

    A dispatcher's name stands for all its dispatches.
    """
    recover(workspace)
    with workspace.db.write() as tx:
        name = find(tx, id).dispatcher
        resolved = records.resolve(tx, "dispatch", id, numbers, keys, result)
        if not lists.with_fates(tx, "dispatch", id, lists.UNSUCCESSFUL, 1):
            dispatch_alerts.note_mended(tx, name, "its unknown records have been resolved")
        return [Resolved(dispatch_id, result, number) for dispatch_id, number in resolved.items()]


def pause(workspace: Workspace, id: str) -> DispatchStatus:
    """Pauses a dispatch. Running children go on, except those that have yet to send their first request."""
    with _changing(workspace, id, "paused", *UNDER_WAY) as (tx, dispatch):
        dispatches.pause(tx, dispatch, "operator", "paused by the operator")
        return _log_decision(tx, dispatch.id)


def extend(workspace: Workspace, id: str, seconds: float | None = None) -> DispatchStatus:
    """Extends a pause, by default by the dispatcher's pause timeout."""
    with _changing(workspace, id, "extended", "paused") as (tx, dispatch):
        seconds = dispatch.config.pause_timeout if seconds is None else seconds
        dispatches.change(tx, dispatch.id, pause_until=(dispatch.pause_until or tx.now) + seconds)
        return _log_decision(tx, dispatch.id, f"pause extended by {span(seconds)}")


def resume(workspace: Workspace, id: str) -> DispatchStatus:
    """Resumes a dispatch. If it comes back as `interrupted`, the caller must give it a process."""
    with _changing(workspace, id, "resumed", *UNDER_WAY, "stopped") as (tx, dispatch):
        dispatches.move(tx, dispatch.id, "running", "resumed by the operator")
        return _log_decision(tx, dispatch.id)


def stop(workspace: Workspace, id: str) -> DispatchStatus:
    """Stops a dispatch. The records that have not been launched wait for `resume` or `discard`."""
    with _changing(workspace, id, "stopped", *UNDER_WAY, "stopped", "loading") as (tx, dispatch):
        if dispatch.state == "loading":
            dispatches.abandon_loading(tx, dispatch.id, "stopped before its list was read")
        else:
            dispatches.move(tx, dispatch.id, "stopped", "stopped by the operator")
        return _log_decision(tx, dispatch.id)


def discard(workspace: Workspace, id: str) -> DispatchStatus:
    """Drops the records that have not been launched, which frees the dispatcher."""
    with _changing(workspace, id, "discarded", *UNDER_WAY, "stopped") as (tx, dispatch):
        if dispatch.process_id:
            advice = "wait for its last children" if dispatch.state == "stopped" else "stop it first"
            raise UsageError(f"{dispatch.id} is still at work; {advice}")
        dropped = lists.drop_waiting(tx, dispatch.id)
        dispatches.move(tx, dispatch.id, "discarded", f"{children(dropped)} never launched")
        return _log_decision(tx, dispatch.id)


def change_pace(workspace: Workspace, id: str, *, faster: bool, to: int | None = None) -> DispatchStatus:
    """Changes the pace by a step, or to a percent. After `slower`, the regulator stays under it until `faster`."""
    word = "faster" if faster else "slower"
    with _changing(workspace, id, f"made {word}", *UNDER_WAY, "stopped") as (tx, dispatch):
        now = dispatch.percent
        step = max(now * _STEP, now + 1) if faster else min(now / _STEP, now - 1)
        percent = within_range(to or step)
        if percent != now and (percent > now) != faster:
            raise UsageError(f"{dispatch.id} is at {now}%, so {percent}% is not {word}")
        reason = f"{word} by the operator: {now}% to {percent}%"
        dispatches.change(tx, dispatch.id, percent=percent, percent_limit=None if faster else percent)
        if dispatch.state == "running":
            dispatches.change(tx, dispatch.id, reason=reason)
        return _log_decision(tx, dispatch.id, reason)


def set_suspended(workspace: Workspace, suspended: bool) -> None:
    """Suspends or resumes all dispatches, in every process on this store and in those that start later."""
    with workspace.db.write() as tx:
        dispatches.set_suspended(tx, suspended)


@contextmanager
def _changing(workspace: Workspace, id: str, done: str, *states: State) -> Iterator[tuple[Tx, Dispatch]]:
    recover(workspace)
    with workspace.db.write() as tx:
        dispatch = dispatches.locked(tx, find(tx, id).id)
        if dispatch.state not in states:
            raise UsageError(f"{dispatch.id} is {dispatch.state}, so it cannot be {done}")
        yield tx, dispatch


def _log_decision(tx: Tx, id: str, reason: str | None = None) -> DispatchStatus:
    dispatch = dispatches.locked(tx, id)
    decision = PaceDecision("operator", dispatch.percent, reason or dispatch.reason or dispatch.state)
    dispatch_history.record_decision(tx, id, decision)
    return status_of(tx, dispatch)
