"""Dispatchers, each with its latest dispatch, and the earlier ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec import Struct
from rich.console import RenderableType
from textual.geometry import Size

from guida_cli.config.dispatch import Rules
from guida_cli.config.schedules import DEFAULT_TIMEOUT
from guida_cli.console import text
from guida_cli.console.view import Control, Question, View
from guida_cli.console.views import monitor, outcomes
from guida_cli.operations import launch
from guida_cli.operations.dispatch import dispatch_control, dispatch_profiles, dispatches
from guida_cli.operations.dispatch.dispatch_profiles import ProfileStatus
from guida_cli.operations.dispatch.dispatches import DispatcherStatus, DispatchStatus
from guida_cli.rules.text import count
from guida_cli.rules.times import span

_COUNTS = ("Total", "Done", "Failed", "Unknown", "Pace")


class DispatcherRow(Struct, frozen=True):
    dispatcher: DispatcherStatus
    latest: DispatchStatus | None


class Dispatches(View[DispatcherRow]):
    title = "Dispatches"
    columns = ("Dispatcher", "State", "Latest", *_COUNTS)

    def read(self, limit: int, offset: int) -> list[DispatcherRow]:
        found = dispatches.overview(self.workspace, None)
        latest = {dispatch.dispatcher: dispatch for dispatch in reversed(found.dispatches)}
        return [DispatcherRow(one, latest.get(one.name)) for one in found.dispatchers[offset:][:limit]]

    def cells(self, row: DispatcherRow) -> Sequence[Any]:
        dispatcher, latest = row.dispatcher, row.latest
        if latest is None:
            return dispatcher.name, dispatcher.state, None, *[None] * len(_COUNTS)
        return (
            dispatcher.name,
            dispatcher.state,
            latest.state,
            *_counts(latest),
        )

    def detail(self, row: DispatcherRow, room: Size) -> RenderableType:
        if row.latest:
            return monitor.describe(dispatches.monitor(self.workspace, row.latest.id, 0), room)
        return text.words(f"{row.dispatcher.name} has not dispatched anything yet.", "dim")

    def when_empty(self) -> str:
        return "No dispatcher is declared. Add one to schedules.toml, as [dispatchers.NAME]."

    def controls(self, row: DispatcherRow) -> Iterator[Control]:
        here, name, state = self.workspace, row.dispatcher.name, row.dispatcher.state
        if row.latest:
            yield Control("enter", "Monitor", monitor.Monitoring(here, row.latest.id))
            yield Control("h", "History", DispatchHistoryView(here, name))
            yield outcomes.control(here, name)
        if row.dispatcher.unresolved:
            yield Control("u", "Unresolved", monitor.FailedRecords(here, name))
        if state == "available":
            question = f"Start {name}? It runs a child for every record of its list."
            yield Control("s", "Start", Question(question, partial(self._start, name)))
            unregulated = f"Start {name} with the regulator off? It then keeps to its configured pace."
            yield Control("m", "Start, manual", Question(unregulated, partial(self._start, name, "manual")))
            yield Control("v", "Preview", partial(self._preview, name))
        if row.latest:
            yield from monitor.run_controls(here, row.latest)
        yield Control("i", "Profile", ProfileView(here, name))
        if state == "suspended":
            yield Control("R", "Resume all", partial(self._set_suspended, False))
        else:
            yield Control("S", "Suspend all", partial(self._set_suspended, True))

    def _start(self, name: str, rules: Rules | None = None) -> str:
        return f"Started {launch.dispatch(self.workspace, name, rules).dispatch_id}, which goes on after you quit."

    def _preview(self, name: str) -> str:
        seen = launch.forecast(self.workspace, name, DEFAULT_TIMEOUT)
        length = f"{count(seen.total, 'record')} in about {span(seen.seconds)}, at {seen.rate:g} a second"
        return f"{length}. The light is {seen.light}: {seen.reason}."

    def _set_suspended(self, suspended: bool) -> str:
        dispatch_control.set_suspended(self.workspace, suspended)
        return "Suspended: no new child starts anywhere." if suspended else "Dispatchers may launch again."


@dataclass(frozen=True)
class DispatchHistoryView(View[DispatchStatus]):
    name: str

    columns = ("Dispatch", "State", *_COUNTS)

    @property
    def title(self) -> str:
        return f"{self.name}: history"

    def read(self, limit: int, offset: int) -> list[DispatchStatus]:
        found = dispatches.overview(self.workspace, None).dispatches
        return [dispatch for dispatch in found if dispatch.dispatcher == self.name][offset:][:limit]

    def cells(self, dispatch: DispatchStatus) -> Sequence[Any]:
        return dispatch.id, dispatch.state, *_counts(dispatch)

    def detail(self, dispatch: DispatchStatus, room: Size) -> RenderableType:
        return monitor.describe(dispatches.monitor(self.workspace, dispatch.id, 0), room)

    def controls(self, dispatch: DispatchStatus) -> Iterator[Control]:
        yield Control("enter", "Monitor", monitor.Monitoring(self.workspace, dispatch.id))
        yield from monitor.run_controls(self.workspace, dispatch)


@dataclass(frozen=True)
class ProfileView(View[ProfileStatus]):
    name: str

    @property
    def title(self) -> str:
        return f"{self.name}: profile"

    def read(self, limit: int, offset: int) -> list[ProfileStatus]:
        return [dispatch_profiles.show(self.workspace, self.name)]

    def detail(self, profile: ProfileStatus, room: Size) -> RenderableType:
        rhythms = {"Configured": profile.configured, "Learned": profile.learned, "Pinned": profile.pinned}
        return text.facts(
            {
                "Next start": f"{profile.block:,} children every {span(profile.pause)}, as {profile.origin}",
                **{name: one and f"{one.block:,} every {span(one.pause)}" for name, one in rhythms.items()},
                "A child takes": span(profile.child_seconds) if profile.child_seconds else None,
            }
        )

    def controls(self, profile: ProfileStatus) -> Iterator[Control]:
        if profile.pinned:
            yield Control("u", "Unpin", self._unpin)
        else:
            yield Control("p", "Pin", self._pin)
        if profile.pinned or profile.learned:
            yield Control(
                "x", "Delete", Question(f"Forget what {self.name} has learned, and its pin?", self._delete)
            )

    def _pin(self) -> str:
        dispatch_profiles.pin(self.workspace, self.name, None, None)
        return "Pinned: dispatches start from these values, and learn no others."

    def _unpin(self) -> str:
        dispatch_profiles.unpin(self.workspace, self.name)
        return "Unpinned."

    def _delete(self) -> str:
        dispatch_profiles.delete(self.workspace, self.name)
        return "The next dispatch starts as configured."


def _counts(dispatch: DispatchStatus) -> Sequence[Any]:
    failed, unknown = text.alarming(dispatch.failed), text.alarming(dispatch.unknown)
    return dispatch.total, dispatch.succeeded, failed, unknown, f"{dispatch.percent}%"
