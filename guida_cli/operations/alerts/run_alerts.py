"""A scheduled run's one alert, which tells of all its steps, pools and dispatches."""

import shlex
from collections.abc import Sequence

from guida_cli.config.notify import Event
from guida_cli.operations.schedules import run_accounts
from guida_cli.rules import advice
from guida_cli.rules.schedules.run_status import Part, trouble_of
from guida_cli.store.alerts import alerts
from guida_cli.store.alerts.alerts import Alert
from guida_cli.store.schedules import run_tree, schedule_runs
from guida_cli.store.schedules.schedule_runs import ScheduleRun
from guida_cli.store.transaction import Tx

_NOT_MISSED = "kind <> 'missed'"


def note_end(
    tx: Tx, run: ScheduleRun, kind: Event | None, parts: Sequence[Part], process_id: str | None
) -> Alert | None:
    """Raises the alert of that kind, if any, and after a clean run a recovery. A step leaves both to its parent."""
    if run.status == "succeeded" and not run.unsuccessful:
        alerts.recover(tx, "task", run.name, f"run {run.id} has succeeded", _NOT_MISSED)
    if run.parent_id or not kind:
        return None
    untold = (part for part in parts if not (part.error and part.error in run.summary))
    troubles = [words for words in map(trouble_of, untold) if words and words not in run.summary]
    events = [kind, *(event for part in parts for event in advice.events_of(part))]
    steps = [step for part in parts for step in advice.to_mend(part)]
    if run.status == "interrupted":
        events.append("interrupted")
    if not steps and (log := _failed_task(tx, run)):
        steps.append(f"Read the log: `guida tasks show {log}`")
    if run.status != "succeeded" and _has_work_to_resume(tx, run, parts):
        steps.append(
            f"Then go on from where it stopped: `guida schedule run {shlex.quote(run.name)} --resume`"
        )
    text = "; ".join([run.summary, *troubles])
    return alerts.add(tx, events, "task", run.name, text, steps, run_id=run.id, process_id=process_id)


def note_interrupted(tx: Tx, run: ScheduleRun) -> None:
    """For a run whose process has died, and with it all that it knew of its work."""
    parts = run_accounts.of_interrupted(tx, run_tree.of(tx, run)) if run.started_at else []
    schedule_runs.set_counts(tx, run.id, parts)
    note_end(tx, schedule_runs.get(tx, run.id) or run, "failure", parts, None)


def note_missed(tx: Tx, run: ScheduleRun, days: tuple[str, str]) -> None:
    command = f"guida schedule backfill {shlex.quote(run.name)} --from {days[0]} --to {days[1]}"
    alerts.add(
        tx, ["missed"], "task", run.name, run.summary, [f"To make up for that: `{command}`"], run_id=run.id
    )


def _has_work_to_resume(tx: Tx, run: ScheduleRun, parts: Sequence[Part]) -> bool:
    """A resume does nothing for unknown records, nor for keys that were left out."""
    if run.status != "failed" or schedule_runs.steps_of(tx, run.id):
        return True
    waits = any(part.unknown or part.left_out.total for part in parts)
    return not waits or any(part.left or part.failed or part.error for part in parts)


def _failed_task(tx: Tx, run: ScheduleRun) -> int | None:
    failed = [
        step for step in schedule_runs.steps_of(tx, run.id) if step.status != "succeeded" and step.task_id
    ]
    return _failed_task(tx, failed[-1]) if failed else run.task_id
