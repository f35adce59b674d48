"""Adding a task to, and editing a batch in, `schedules.toml`."""

import fcntl
import time
from typing import Any

import tomli_w

from guida_cli.config.schedules import FILE_NAME, load_schedules, parse_schedules, read_text, task_error
from guida_cli.errors import UsageError
from guida_cli.operations.results import results
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.schedules.jobs import Job
from guida_cli.rules.schedules.timetables import Once


def add_task(workspace: Workspace, name: str, table: dict[str, Any]) -> None:
    """Appends a task's table, so that the rest of the file stays as it is, comments included."""
    try:
        with (workspace.private_folder() / "declaring.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            addition = check_task(workspace, name, table)
            with (workspace.root / FILE_NAME).open("ab") as file:
                file.write(addition.encode())
    except OSError as error:
        raise UsageError(f"cannot write {FILE_NAME}: {error.strerror}") from None
    workspace.schedules = load_schedules(workspace.root / FILE_NAME)


def edit_batch(workspace: Workspace, name: str, key: str, value: str | dict[str, str] | None) -> None:
    """Sets or removes one key of a batch's table. The rest of the file stays as it is, comments included."""
    import tomlkit

    path = workspace.root / FILE_NAME
    with (workspace.private_folder() / "declaring.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        before = read_text(path)
        if not parse_schedules(before).task(name).batch:
            raise UsageError(f'the task "{name}" is not a batch')
        document: Any = tomlkit.parse(before.removeprefix("\ufeff"))
        batch = document["tasks"][name]["batch"]
        if isinstance(value, dict) and value:
            table = batch.setdefault(key, tomlkit.inline_table())
            for gone in table.keys() - value.keys():
                del table[gone]
            table.update({field: path for field, path in value.items() if table.get(field) != path})
        elif value:
            batch[key] = value
        else:
            batch.pop(key, None)
        after = tomlkit.dumps(document)
        Job.of(parse_schedules(after), name)
        results.to_file(path, lambda out: out.write(after.encode()))
    workspace.schedules = load_schedules(path)


def check_task(workspace: Workspace, name: str, table: dict[str, Any]) -> str:
    """Checks a new task, and returns the text that would declare it."""
    path = workspace.root / FILE_NAME
    before = read_text(path) if path.exists() else ""
    if name in parse_schedules(before).task_names:
        raise UsageError(f'{FILE_NAME} has a task "{name}" already; edit it there, or choose another name')
    addition = _addition(before, name, table)
    job = Job.of(parse_schedules(before + addition), name)
    if job.timetable and isinstance(job.timetable.rule, Once) and job.timetable.rule.at < time.time():
        raise task_error(name, "once", f"{job.task.once} has passed; choose a time to come")
    return addition


def _addition(before: str, name: str, table: dict[str, Any]) -> str:
    try:
        text = tomli_w.dumps({"tasks": {name: table}})
        text.encode()
    except TypeError:
        raise task_error(
            name, "input", "TOML has no null; leave the field out, or use an input file"
        ) from None
    except UnicodeError:
        raise UsageError("an option has bytes that are not UTF-8 text") from None
    gap = "" if not before else "\n" if before.endswith("\n") else "\n\n"
    return (gap + text).replace("\n", "\r\n" if "\r\n" in before else "\n")
