"""`schedules.toml`: the workspace's tasks, servers and dispatchers."""

import tomllib
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct, field, to_builtins

from guida_cli.config.browser import BrowserOptions
from guida_cli.config.dispatch import DispatcherConfig, ServerConfig
from guida_cli.config.durations import Duration
from guida_cli.config.feeds import ListSource, Text
from guida_cli.config.names import check_name
from guida_cli.config.notify import NotifierConfig, Notifiers
from guida_cli.config.queues import MAX_CONCURRENCY, MAX_RETRIES
from guida_cli.config.validation import convert, suggest
from guida_cli.errors import UsageError

T = TypeVar("T")

FILE_NAME = "schedules.toml"
WORK_KEYS = ("process", "command", "drain", "crawl", "dispatch", "batch", "steps")
TIMING_KEYS = ("once", "every", "daily", "weekly", "monthly", "cron")
DEFAULT_TIMEOUT = 3600.0

Overlap = Literal["skip", "queue", "allow"]
Missed = Literal["once", "skip", "all"]
Alert = Literal["failure", "timeout", "success"]
TimeOfDay = Annotated[str, Meta(description='A time of day, such as "02:30".')]
Variable = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Weekly(Struct, frozen=True, forbid_unknown_fields=True):
    days: Annotated[tuple[str, ...], Meta(min_length=1, description='Such as ["mon", "thu"].')]
    at: TimeOfDay


class Monthly(Struct, frozen=True, forbid_unknown_fields=True):
    day: Annotated[int, Meta(ge=1, le=31, description="In a shorter month, its last day.")]
    at: TimeOfDay


class BatchConfig(ListSource, frozen=True, kw_only=True):
    """A consumer, run once for each record of a producer or a source."""

    consumer: Annotated[Text, Meta(description="A script, whose g.input is the mapped record.")]
    workers: Annotated[int, Meta(ge=1, le=MAX_CONCURRENCY, description="Records at a time.")] = 1
    timeout: Annotated[Duration, Meta(description="The most time for one record.")] = field(
        default_factory=lambda: Duration(120)
    )
    stop_after: Annotated[
        int, Meta(ge=0, description="Failures in a row with one cause that stop it. 0 never does.")
    ] = 0
    idempotent: Annotated[
        bool, Meta(description="Its records are safe to run again, as on a site that searches by POST.")
    ] = False
    browser: BrowserOptions = BrowserOptions()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.producer or self.source):
            raise ValueError('a batch needs a "producer" script or a "source" file')
        if not self.timeout:
            raise ValueError("timeout must be more than 0")


class TaskConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Some work, and when it runs. A task with no schedule runs on demand only."""

    process: Annotated[Text | None, Meta(description="A .js or .py script.")] = None
    command: Annotated[
        Annotated[tuple[str, ...], Meta(min_length=1)] | None,
        Meta(description="A program and its arguments. It runs without a shell."),
    ] = None
    drain: Annotated[Text | None, Meta(description="A queue to work until it is empty.")] = None
    crawl: Annotated[Text | None, Meta(description="A crawl to make a pass of.")] = None
    dispatch: Annotated[Text | None, Meta(description="A dispatcher to start.")] = None
    batch: BatchConfig | None = None
    steps: Annotated[
        Annotated[tuple[Text | Annotated[tuple[Text, ...], Meta(min_length=1)], ...], Meta(min_length=1)]
        | None,
        Meta(description="Other tasks, in order. Those in a nested list run side by side."),
    ] = None

    once: Annotated[str | None, Meta(description="A date and time.")] = None
    every: Annotated[Duration | None, Meta(description="The time from one run to the next.")] = None
    daily: TimeOfDay | None = None
    weekly: Weekly | None = None
    monthly: Monthly | None = None
    cron: Annotated[str | None, Meta(description="Five fields, as in a crontab.")] = None
    timezone: Annotated[str | None, Meta(description="Such as Europe/Berlin. By default, the machine's.")] = (
        None
    )
    days_off: Annotated[tuple[date, ...], Meta(description="Days on which it does not run.")] = field(
        default=(), name="except"
    )

    input: Annotated[dict[str, Any] | None, Meta(description="g.input. Its texts may hold ${…}.")] = None
    input_file: Annotated[Text | None, Meta(description="The input, as JSON, YAML or XML.")] = None

    env: Annotated[
        dict[Variable, str | int | float], Meta(description="Variables for the command. They may hold ${…}.")
    ] = {}
    secrets: Annotated[
        tuple[Variable, ...], Meta(description="Variables that it needs, and that are masked in its output.")
    ] = ()
    heartbeat: Annotated[Text | None, Meta(description="A URL to ping at the start and the end.")] = None

    overlap: Annotated[Overlap, Meta(description="What to do while the last run is going on.")] = "skip"
    missed: Annotated[Missed, Meta(description="What to do about times that passed unserved.")] = "once"
    timeout: Annotated[Duration | None, Meta(description="The most time for one attempt.")] = None
    retries: Annotated[int, Meta(ge=0, le=MAX_RETRIES, description="Attempts after the first.")] = 0
    retry_wait: Annotated[Duration, Meta(description="The wait before each retry.")] = field(
        default_factory=lambda: Duration(30)
    )
    budget: Annotated[Duration | None, Meta(description="The most time for all attempts and waits.")] = None
    alerts: Annotated[tuple[Alert, ...], Meta(description="Endings to flag in the log.")] = (
        "failure",
        "timeout",
    )

    def __post_init__(self) -> None:
        for keys in (WORK_KEYS, TIMING_KEYS, ("input", "input_file")):
            if len(given := self._given(keys)) > 1:
                raise ValueError(f'"{given[0]}" and "{given[1]}" do not go together; keep one')
        if not self._given(WORK_KEYS):
            raise ValueError(f"there is nothing to run; add one of {', '.join(WORK_KEYS)}")
        for key in ("timeout", "budget"):
            if getattr(self, key) == 0:
                raise ValueError(f"{key} must be more than 0")
        if self.env and not self.command:
            raise ValueError('"env" is for a command; a script gets its values from "input" and g.secret')
        if (self.drain or self.crawl) and self._given(("input", "input_file")):
            raise ValueError(f"a {self.kind} takes no input, since each item brings its own")

    @property
    def kind(self) -> str:
        return self._given(WORK_KEYS)[0]

    @property
    def stages(self) -> list[tuple[str, ...]]:
        """Its steps, in groups that run side by side."""
        return [(step,) if isinstance(step, str) else step for step in self.steps or ()]

    @property
    def timing_key(self) -> str | None:
        return next(iter(self._given(TIMING_KEYS)), None)

    @property
    def attempt_timeout(self) -> float | None:
        return self.timeout or (DEFAULT_TIMEOUT if self.process or self.command else None)

    def _given(self, keys: tuple[str, ...]) -> list[str]:
        return [key for key in keys if getattr(self, key) is not None]


class SchedulesConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """guida's schedules.toml."""

    parameters: Annotated[dict[str, Any], Meta(description="Values for ${param('name')}.")] = {}
    tasks: dict[str, TaskConfig] = {}
    servers: dict[str, ServerConfig] = {}
    dispatchers: dict[str, DispatcherConfig] = {}
    notify: dict[str, NotifierConfig] = {}


class Schedules(SchedulesConfig, frozen=True):
    """The parsed file. A task with an error is set aside, so that the others can run."""

    broken: dict[str, str] = {}
    """What is wrong with each of those tasks."""
    broken_notifiers: dict[str, str] = {}

    @property
    def notifiers(self) -> Notifiers:
        return {**self.notify, **self.broken_notifiers}

    @property
    def task_names(self) -> list[str]:
        return [*self.tasks, *self.broken]

    def check_declared(self, name: str) -> None:
        if name not in self.tasks and name not in self.broken:
            hint = suggest(name, self.task_names) or "; `guida schedule add` declares one"
            raise UsageError(f'{FILE_NAME} has no task "{name}"{hint}')

    def task(self, name: str) -> TaskConfig:
        self.check_declared(name)
        if name in self.broken:
            raise UsageError(self.broken[name])
        return self.tasks[name]


class _Tables(Struct, forbid_unknown_fields=True):
    parameters: dict[str, Any] = {}
    tasks: dict[str, Any] = {}
    servers: dict[str, Any] = {}
    dispatchers: dict[str, Any] = {}
    notify: dict[str, Any] = {}


def load_schedules(path: Path) -> Schedules:
    return parse_schedules(read_text(path))


def read_text(path: Path) -> str:
    """Reads the file, keeping its line ends and any byte order mark."""
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{FILE_NAME}, line {line}: not UTF-8 text; save the file as UTF-8") from None
    except OSError as error:
        raise UsageError(f"cannot read {FILE_NAME}: {error.strerror}") from None


def parse_schedules(text: str) -> Schedules:
    try:
        # TOML's own dates and times become text, so that both spellings of one mean the same.
        data = to_builtins(tomllib.loads(text.removeprefix("\ufeff")))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{FILE_NAME}: not valid TOML: {error}") from None
    tables = convert(data, _Tables, FILE_NAME)
    tasks, broken = _good_and_broken("task", tables.tasks, TaskConfig)
    notify, broken_notifiers = _good_and_broken("notifier", tables.notify, NotifierConfig)
    return Schedules(
        tables.parameters,
        tasks,
        {name: _entry("server", name, table, ServerConfig) for name, table in tables.servers.items()},
        {name: _entry("dispatcher", name, t, DispatcherConfig) for name, t in tables.dispatchers.items()},
        notify,
        broken,
        broken_notifiers,
    )


def task_error(name: str, key: str, problem: object) -> UsageError:
    return UsageError(f"{FILE_NAME}: tasks.{name}.{key}: {problem}")


def _good_and_broken(
    kind: str, tables: dict[str, Any], model: type[T]
) -> tuple[dict[str, T], dict[str, str]]:
    good, broken = {}, {}
    for name, table in tables.items():
        try:
            good[name] = _entry(kind, name, table, model)
        except UsageError as error:
            broken[name] = str(error)
    return good, broken


def _entry(kind: str, name: str, table: Any, model: type[T]) -> T:
    try:
        check_name(name, kind)
    except UsageError as error:
        raise UsageError(f"{FILE_NAME}: {error}") from None
    return convert(table, model, FILE_NAME, f"{'notify' if kind == 'notifier' else kind + 's'}.{name}")
