"""The form that declares a task."""

from collections.abc import Mapping
from functools import partial
from typing import Any, get_args

from guida_cli.config.schedules import TIMING_KEYS, WORK_KEYS, Missed, Overlap
from guida_cli.console.view import Form, PromptField, Step
from guida_cli.console.views import mapping
from guida_cli.errors import UsageError
from guida_cli.operations.schedules import declaring
from guida_cli.operations.schedules.task_options import QUESTIONS, origin_key, pairs, spelled
from guida_cli.operations.workspace import Workspace

_ON_DEMAND = "on demand"
_KINDS = {"a script": "process", "steps": "steps"} | {
    f"a {key}": key for key in WORK_KEYS if key not in ("process", "steps")
}
_HINTS = {"process": "scripts/report.py", "command": "pg_dump shop"}


def new_task(workspace: Workspace) -> Form:
    return Form("A new task, for schedules.toml", _fields, partial(_declare, workspace))


def _fields(answers: Mapping[str, str]) -> list[PromptField]:
    kind, timing = _KINDS[answers.get("kind", "a script")], answers.get("timing", _ON_DEMAND)
    fields = [
        PromptField("name", "Name", hint="nightly"),
        PromptField("kind", "It runs", "a script", choices=list(_KINDS)),
    ]
    if kind == "batch":
        fields += [
            PromptField("origin", "Its records", hint="orders.csv, or a script that returns them"),
            PromptField("records", "The repeated node", hint="orders.order; empty for a plain list"),
            PromptField("consumer", "The script for each", hint="scripts/bill.py"),
        ]
    else:
        fields.append(_asking(kind))
    fields.append(PromptField("timing", "When", _ON_DEMAND, choices=[_ON_DEMAND, *TIMING_KEYS]))
    if timing != _ON_DEMAND:
        fields += [
            _asking(timing),
            PromptField("timezone", "Time zone", hint="Europe/Berlin; empty for the machine's"),
        ]
        fields.append(PromptField("missed", "Run a missed time", "once", choices=get_args(Missed)))
    if kind not in ("drain", "crawl"):
        fields.append(PromptField("input", "Input", hint="day=${today()}; region=eu"))
    return [
        *fields,
        PromptField("overlap", "If it is still running", "skip", choices=get_args(Overlap)),
        PromptField("retries", "Retries", hint="0"),
        PromptField("timeout", "Timeout", hint="such as 10m"),
    ]


def _asking(key: str) -> PromptField:
    label, _, example = QUESTIONS[key].removesuffix(")").partition(" (")
    return PromptField(key, label, hint=example or _HINTS.get(key, "its name"))


def _declare(workspace: Workspace, answers: Mapping[str, str]) -> Step:
    given: dict[str, Any] = {name: text.strip() for name, text in answers.items() if text.strip()}
    kind, timing = _KINDS[given.pop("kind")], given.pop("timing")
    for field in _fields(answers):
        if field.name in ("name", "origin", "consumer", kind, timing) and field.name not in given:
            raise UsageError(f'"{field.label}" is empty')
    name, input = given.pop("name"), pairs(filter(str.strip, given.pop("input", "").split(";")))
    if kind == "batch":
        origin = given.pop("origin")
        given["batch"] = {origin_key(origin): origin} | {
            key: given.pop(key) for key in ("records", "consumer") if key in given
        }
    if given.get("retries", "").isdecimal():
        given["retries"] = int(given["retries"])
    usual = {("missed", "once"), ("overlap", "skip")}
    table = {key: value for key, value in spelled(given).items() if (key, str(value)) not in usual}
    declaring.add_task(workspace, name, table | ({"input": input} if input else {}))
    if kind == "batch":
        return partial(mapping.opened, workspace, name)
    return f"Added {name}. " + (
        "`r` runs it." if timing == _ON_DEMAND else "It fires under `guida up`, or a tick."
    )
