"""`guida report`: the last run of a task, a dispatcher or a pool, beside the ones before it."""

from collections import Counter
from contextlib import suppress
from datetime import datetime
from itertools import islice
from json import loads
from typing import Literal

from msgspec import Struct, structs

from guida_cli.config.validation import suggest
from guida_cli.errors import UsageError
from guida_cli.operations.alerts import notifying
from guida_cli.operations.crawls import pass_reports
from guida_cli.operations.crawls.changes import LastPass
from guida_cli.operations.crawls.pass_reports import PassReport
from guida_cli.operations.dispatch import dispatches as dispatch_operations
from guida_cli.operations.schedules import schedules
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.schedules.run_status import Part
from guida_cli.rules.times import iso
from guida_cli.rules.work.causes import cause_of
from guida_cli.store.crawls import passes
from guida_cli.store.dispatch import dispatch_history, dispatches
from guida_cli.store.schedules import run_tree, schedule_runs
from guida_cli.store.schedules.schedule_runs import ScheduleRun
from guida_cli.store.transaction import Tx
from guida_cli.store.work import accounts, activity, pools, queues
from guida_cli.store.work.activity import Stretch

Kind = Literal["task", "dispatcher", "pool"]

RUNS_SHOWN = 14
_STEPS_OF_TIME, _CAUSES_SHOWN, _CHANGES_SHOWN = 40, 10, 20


class Figures(Struct, frozen=True, rename="camel", omit_defaults=True):
    id: str
    name: str
    status: str
    started_at: str
    seconds: float | None = None
    succeeded: int | None = None
    failed: int | None = None
    reason: str | None = None
    new: int | None = None
    """This and the next two are those of its passes."""
    changed: int | None = None
    gone: int | None = None
    rejected: int | None = None
    unknown: int | None = None
    skipped: int | None = None

    @property
    def unsuccessful(self) -> int:
        return (self.failed or 0) + (self.rejected or 0) + (self.unknown or 0)

    @property
    def per_minute(self) -> float | None:
        ended = (self.succeeded or 0) + self.unsuccessful
        return ended / self.seconds * 60 if ended and self.seconds else None


class PaceSample(Struct, frozen=True):
    at: float
    """Seconds from the run's start."""
    seconds: float
    succeeded: int
    failed: int


class AttemptsWithCause(Struct, frozen=True, rename="camel"):
    attempts: int
    example: str
    task_id: int
    has_snapshot: bool


class ChangeLine(Struct, frozen=True):
    collection: str
    kind: str
    key: str
    words: str


class Report(Struct, frozen=True):
    """All but `runs` is about the last run."""

    kind: Kind
    name: str
    runs: list[Figures]
    """The newest first."""
    steps: list[Figures] = []
    pace: list[PaceSample] = []
    causes: list[AttemptsWithCause] = []
    passes: list[PassReport] = []
    changes: list[ChangeLine] = []
    advice: list[str] = []
    unresolved: int = 0
    """Its unknown records, of any run."""

    @property
    def last(self) -> Figures:
        return next((run for run in self.runs if run.seconds is not None), self.runs[0])


class _Work(Struct):
    """What a run has had to do with."""

    names: list[str]
    queues: list[str] = []
    dispatches: list[str] = []


def of(workspace: Workspace, name: str | None) -> list[Report]:
    """With no name, one for each thing that has run, unless its last run was part of a task's."""
    schedules.tidy(workspace)
    dispatch_operations.tidy(workspace)
    alerts = [one for one in notifying.latest(workspace, 200) if one.open]
    with workspace.db.read() as tx:
        known: list[tuple[Kind, str]] = [("task", one) for one in schedule_runs.names(tx)]
        known += [("dispatcher", one) for one in dispatches.names(tx)]
        known += [("pool", one) for one in queues.names(tx)]
        reports, covered, unresolved = [], _Work([]), run_tree.unresolved(tx)
        readers = {"task": _of_task, "dispatcher": _of_dispatcher, "pool": _of_pool}
        for kind, one in (pair for pair in known if name in (None, pair[1])):
            runs, work = readers[kind](tx, one)
            if runs and not (name is None and _is_covered(tx, kind, runs[0], covered)):
                reports.append(
                    _with_details(tx, Report(kind, one, runs, unresolved=unresolved[kind, one]), work)
                )
                covered.queues += work.queues
                covered.dispatches += work.dispatches
    if name is not None and not reports:
        raise UsageError(
            f'nothing named "{name}" has run yet{suggest(name, {one for _, one in known} - {name})}'
        )
    advice = {(one.source, one.name): one.advice for one in reversed(alerts)}
    return [
        structs.replace(
            one, changes=_changes(workspace, one.passes), advice=advice.get((one.kind, one.name), [])
        )
        for one in reports
    ]


def _is_covered(tx: Tx, kind: Kind, last: Figures, covered: _Work) -> bool:
    if kind == "task":
        return any(run.parent_id for run in schedule_runs.latest(tx, last.name, 1))
    return last.id in covered.dispatches if kind == "dispatcher" else last.name in covered.queues


def _of_task(tx: Tx, name: str) -> tuple[list[Figures], _Work]:
    runs = schedule_runs.latest(tx, name, RUNS_SHOWN)
    works = [_work_of(tx, run) for run in runs]
    figures = [_with_passes(tx, _figures(run), work) for run, work in zip(runs, works, strict=True)]
    return figures, next(
        (work for run, work in zip(runs, works, strict=True) if run.started_at), _Work([name])
    )


def _figures(run: ScheduleRun) -> Figures:
    at = run.started_at or run.planned_at or run.finished_at or ""
    return Figures(
        str(run.id),
        run.name,
        run.status,
        at,
        run.seconds,
        run.succeeded,
        run.failed,
        run.reason,
        rejected=run.rejected or None,
        unknown=run.unknown or None,
        skipped=run.skipped or None,
    )


def _work_of(tx: Tx, run: ScheduleRun) -> _Work:
    trees = list(run_tree.of(tx, run).walk())
    queues = [queue for tree in trees for queue in tree.queues]
    ids = [id for tree in trees for id in tree.dispatches]
    dispatchers = [one.dispatcher for id in ids if (one := dispatches.get(tx, id))]
    return _Work([*(tree.run.name for tree in trees), *queues, *dispatchers], queues, ids)


def _of_dispatcher(tx: Tx, name: str) -> tuple[list[Figures], _Work]:
    runs = [
        Figures(
            one.id,
            name,
            "interrupted" if one.state == "running" and not one.process_id else one.state,
            iso(one.started_at),
            round((one.finished_at or tx.now) - one.started_at, 3),
            one.counts.succeeded,
            one.counts.failed,
            None if one.state == "completed" else one.reason,
            rejected=one.counts.rejected or None,
            unknown=one.counts.unknown or None,
            skipped=one.counts.skipped or None,
        )
        for one in dispatches.latest(tx, name, RUNS_SHOWN)
    ]
    return runs, _Work([name], dispatches=[run.id for run in runs[:1]])


def _of_pool(tx: Tx, queue: str) -> tuple[list[Figures], _Work]:
    work, runs, until = _Work([queue], [queue]), [], tx.now
    for id, start, end, done, dead, is_alive, reason in pools.runs(tx, queue, RUNS_SHOWN):
        status, end = ("running", tx.now) if is_alive else ("ended", end)
        # A run's unknown items may have died after its process did.
        part = accounts.with_dead_letters(
            tx, Part("queue", queue), queue, "last_attempt_at BETWEEN ? AND ?", start, until
        )
        failed, until = max(dead - part.rejected - part.unknown, 0), start
        figures = Figures(
            str(id),
            queue,
            status,
            iso(start),
            round(end - start, 3),
            done,
            failed,
            reason,
            rejected=part.rejected or None,
            unknown=part.unknown or None,
        )
        runs.append(_with_passes(tx, figures, work))
    return runs, work


def _stretch(run: Figures, work: _Work) -> Stretch:
    start = datetime.fromisoformat(run.started_at).timestamp()
    return Stretch(work.names, start, start + (run.seconds or 0) + 0.002)


def _passes(tx: Tx, run: Figures, work: _Work) -> list[PassReport]:
    if run.seconds is None:
        return []
    stretch = _stretch(run, work)
    found = (
        passes.ended_between(tx, queue, stretch.start, stretch.end) for queue in dict.fromkeys(work.queues)
    )
    return [pass_reports.of(one) for some in found for one in some]


def _with_passes(tx: Tx, run: Figures, work: _Work) -> Figures:
    found = _passes(tx, run, work)
    sums = {kind: sum(getattr(one, kind) for one in found) for kind in ("new", "changed", "gone")}
    return structs.replace(run, **sums) if found else run


def _with_details(tx: Tx, report: Report, work: _Work) -> Report:
    last = report.last
    if last.seconds is None:
        return report
    steps = schedule_runs.steps_of(tx, int(last.id)) if report.kind == "task" else []
    stretch = _stretch(last, work)
    return structs.replace(
        report,
        steps=list(map(_figures, steps)),
        pace=_pace(tx, stretch, work),
        causes=_causes(tx, stretch),
        passes=_passes(tx, last, work),
    )


def _pace(tx: Tx, stretch: Stretch, work: _Work) -> list[PaceSample]:
    """A child that succeeds leaves no task, so a dispatch's pace is read from its ticks."""
    step = max(round((stretch.end - stretch.start) / _STEPS_OF_TIME, 3), 0.05)
    good, bad = Counter[int](), Counter[int]()
    for number, succeeded, failed in activity.pace(tx, stretch, step):
        good[number], bad[number] = succeeded, failed
    for tick in (
        one for id in work.dispatches for one in dispatch_history.ticks(tx, id, dispatch_history.TICKS_KEPT)
    ):
        end = datetime.fromisoformat(tick.at).timestamp() - stretch.start
        numbers = range(int((end - tick.seen.seconds) / step), int(end / step) + 1)
        for counts, total in ((good, tick.seen.succeeded), (bad, tick.seen.failed)):
            share, rest = divmod(total, len(numbers))
            counts.update({number: share + (index < rest) for index, number in enumerate(numbers)})
    numbers = range(int((stretch.end - stretch.start) / step) + 1)
    found = [PaceSample(round(number * step, 3), step, good[number], bad[number]) for number in numbers]
    return found if any(one.succeeded or one.failed for one in found) else []


def _causes(tx: Tx, stretch: Stretch) -> list[AttemptsWithCause]:
    """A scheduled task's own error only repeats those of its items, if they have any."""
    found: dict[bool, dict[str, AttemptsWithCause]] = {False: {}, True: {}}
    for id, channel, error, has_snapshot in activity.failures(tx, stretch):
        causes, key = found[channel == "scheduler"], cause_of(error)
        known = causes.get(key)
        example = (
            known
            if known and known.has_snapshot >= has_snapshot
            else AttemptsWithCause(0, error, id, bool(has_snapshot))
        )
        causes[key] = structs.replace(example, attempts=known.attempts + 1 if known else 1)
    return sorted((found[False] or found[True]).values(), key=lambda one: -one.attempts)[:_CAUSES_SHOWN]


def _changes(workspace: Workspace, ended: list[PassReport]) -> list[ChangeLine]:
    """Only the latest pass's are kept."""
    lines = []
    for report in (one for one in ended if one.number > 1):
        for collection in report.collections:
            with suppress(UsageError):
                last = LastPass(workspace, collection)
                if any((one.queue, one.number) == (report.queue, report.number) for one in last.passes):
                    changes = islice(last.every(loads), _CHANGES_SHOWN)
                    lines += [
                        ChangeLine(collection, kind, one.key, one.in_words()[:300]) for kind, one in changes
                    ]
    return lines
