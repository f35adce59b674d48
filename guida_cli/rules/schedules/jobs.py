"""A declared task, checked and ready to plan."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import tzinfo
from itertools import count
from pathlib import PurePath
from typing import Any, Self

from msgspec import Struct

from guida_cli import masking
from guida_cli.config.schedules import FILE_NAME, Schedules, TaskConfig, task_error
from guida_cli.config.validation import suggest
from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.rules.schedules.expressions import OWN_EXPRESSION, BadExpression, Resolver
from guida_cli.rules.schedules.timetables import Timetable
from guida_cli.rules.schedules.zones import zone_named
from guida_cli.rules.times import span

_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh"}
_ANY_MOMENT = 1e9
_MOST_STEPS, _DEEPEST_STEPS = 1000, 20


class RunInput(Struct, frozen=True):
    """What one run is given, with every expression resolved."""

    input: Any
    command: list[str]
    source: str | None
    env: dict[str, str] = {}


class Order(Struct, frozen=True):
    """How a run on demand differs from a plain one."""

    planned: float | None = None
    """The planned time that it stands for."""
    clock: float | None = None
    """What `today()` and its kin mean."""
    input: dict[str, Any] | None = None
    """Fields that replace the task's own."""
    resumes: int | None = None
    """The run whose work it goes on with."""
    parent: int | None = None
    """The run that it is a step of."""
    waits: bool = False
    """It waits for a run that is going on, even if the task would skip it."""
    again: bool = False
    """Its batch or dispatch sends every key, whatever has been sent before."""


PLAIN = Order()


class Job(Struct, frozen=True):
    name: str
    task: TaskConfig
    timetable: Timetable | None
    parameters: Mapping[str, Any]
    steps: Mapping[str, "Job"] = {}

    @classmethod
    def of(cls, schedules: Schedules, name: str) -> Self:
        """Checks a declared task. Raises UsageError, which names the task and the key."""
        task = schedules.task(name)
        _check_steps(schedules, [name], count())
        steps = {step: cls.of(schedules, step) for stage in task.stages for step in stage}
        if task.dispatch and task.dispatch not in schedules.dispatchers:
            hint = suggest(task.dispatch, schedules.dispatchers)
            raise task_error(name, "dispatch", f'there is no dispatcher "{task.dispatch}"{hint}')
        with _errors_at(name, "timezone"):
            zone_named(task.timezone)
        with _errors_at(name, task.timing_key or ""):
            job = cls(name, task, Timetable.of(task), schedules.parameters, steps)
        job.missing_secrets()
        return job

    def missing_secrets(self) -> list[str]:
        """It resolves every expression for that, and so raises UsageError for one that is wrong."""
        missing = [name for name in self.task.secrets if not os.environ.get(name)]
        resolver = Resolver(self.parameters, self.task.timezone, _ANY_MOMENT, _ANY_MOMENT, missing)
        self.run_input(self.task.input, resolver)
        with _errors_at(self.name, "heartbeat"):
            resolver.text(self.task.heartbeat or "", "heartbeat")
        return list(dict.fromkeys(missing))

    @property
    def zone(self) -> tzinfo:
        return zone_named(self.task.timezone)

    @property
    def work(self) -> str:
        """What it runs, in a few words."""
        task = self.task
        if task.batch:
            return f"batch {task.batch.consumer}"
        if task.steps:
            return f"steps {', '.join(map(' + '.join, task.stages))}"
        if task.command:
            return " ".join(masking.mask_command(task.command))
        return task.process or f"{task.kind} {task.drain or task.crawl or task.dispatch}"

    @property
    def timing(self) -> str:
        """When it runs, in a few words."""
        task, key = self.task, self.task.timing_key
        if task.weekly:
            return f"weekly {','.join(task.weekly.days)} {task.weekly.at}"
        if task.monthly:
            return f"monthly {task.monthly.day} {task.monthly.at}"
        if task.every:
            return f"every {span(task.every)}"
        return f"{key} {getattr(task, key)}" if key else "on demand"

    def run_input(self, input: Any, resolver: Resolver) -> RunInput:
        task, key = self.task, "input_file" if self.task.input_file else "input"
        source = task.batch and task.batch.source
        with _errors_at(self.name, key):
            try:
                resolved = resolver.resolve({} if input is None else input, key)
                jsontext.payload(resolved)
            except (UsageError, RecursionError) as error:
                raise ValueError(error) from None
            command = list(_arguments(task.command or (), resolver))
            env = {name: _word(str(value), f"env.{name}", resolver) for name, value in task.env.items()}
            return RunInput(
                resolved, command, _word(source, "batch.source", resolver) if source else None, env
            )


def jobs_of(schedules: Schedules) -> tuple[dict[str, Job], dict[str, str]]:
    """The tasks that can run, and what is wrong with each of the others."""
    jobs, problems = {}, {}
    for name in schedules.task_names:
        try:
            jobs[name] = Job.of(schedules, name)
        except UsageError as error:
            problems[name] = str(error)
    return jobs, problems


def resolved_secret(text: str, key: str, parameters: Mapping[str, Any] | None = None) -> str:
    """A URL that is a secret as a whole, and is masked from now on. Raises UsageError."""
    try:
        url = _word(text, key, Resolver(parameters or {}, None, time.time(), time.time())).strip()
    except BadExpression as error:
        raise UsageError(f"{FILE_NAME}: {key}: {masking.mask(str(error))}") from None
    masking.add_secret_url(url)
    return url


def resolved_command(command: tuple[str, ...], table: str) -> list[str]:
    try:
        return list(_arguments(command, Resolver({}, None, time.time(), time.time())))
    except BadExpression as error:
        raise UsageError(f"{FILE_NAME}: {table}.{error.key}: {error}") from None


def _check_steps(schedules: Schedules, path: list[str], seen: Iterator[int]) -> None:
    """`path` leads from a task through steps to the one to check."""
    task = schedules.tasks.get(path[-1])
    steps = [step for stage in task.stages for step in stage] if task else []
    for step in steps:
        if step not in schedules.task_names:
            raise task_error(
                path[-1], "steps", f'there is no task "{step}"{suggest(step, schedules.task_names)}'
            )
        if step in path:
            raise task_error(path[0], "steps", f"they form a cycle: {' → '.join([*path, step])}")
        if steps.count(step) > 1:
            raise task_error(path[-1], "steps", f'"{step}" is named twice; declare a second task for that')
        if next(seen) >= _MOST_STEPS or len(path) > _DEEPEST_STEPS:
            raise task_error(
                path[0], "steps", f"the limits are {_MOST_STEPS:,} in all, and {_DEEPEST_STEPS} levels"
            )
        _check_steps(schedules, [*path, step], seen)


def _arguments(command: tuple[str, ...], resolver: Resolver) -> Iterator[str]:
    """Resolves a command's arguments. A shell's script is left alone, since a value there would run as code."""
    script = _shell_script_in(command)
    for index, argument in enumerate(command):
        key = f"command[{index}]"
        if index == script and OWN_EXPRESSION.search(argument):
            raise BadExpression(
                key,
                "a shell would run the value as code. Pass it as an argument, "
                """as in ["sh", "-c", 'echo "$1"', "sh", "${today()}"]""",
            )
        yield _word(argument, key, None if index == script else resolver)


def _word(text: str, key: str, resolver: Resolver | None) -> str:
    text = resolver.text(text, key) if resolver else text
    if "\0" in text:
        raise BadExpression(key, "an argument or a file's name cannot hold a NUL")
    return text


def _shell_script_in(command: tuple[str, ...]) -> int | None:
    """Returns the index of the argument that follows a shell's -c."""
    shell = flag = False
    for index, argument in enumerate(command):
        if flag and not argument.startswith("-"):
            return index
        flag = flag or (shell and bool(re.fullmatch(r"-[abd-zA-Z]*c[a-zA-Z]*", argument)))
        shell = shell or PurePath(argument).name in _SHELLS
    return None


@contextmanager
def _errors_at(name: str, key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise task_error(name, error.key if isinstance(error, BadExpression) else key, error) from None
