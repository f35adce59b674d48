"""Finding what is wrong with a workspace or a machine, before any item pays for it."""

import asyncio
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Sized
from contextlib import chdir, contextmanager
from pathlib import Path

from msgspec import Struct

from guida_cli.config import env_file
from guida_cli.config.queues import NO_WORK
from guida_cli.config.schedules import task_error
from guida_cli.engine.alerts import sending
from guida_cli.engine.execution import command
from guida_cli.errors import GuidaError, UsageError
from guida_cli.network.identity import Identity
from guida_cli.operations import sessions
from guida_cli.operations.alerts import notifying
from guida_cli.operations.crawls import passes
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.operations.forms.form_plan import FormPlan
from guida_cli.operations.schedules import schedules
from guida_cli.operations.work import workers
from guida_cli.operations.workspace import SCHEDULES_FILE, Workspace
from guida_cli.pages.chromium.browser import Chromium
from guida_cli.pages.chromium.locate import find_browser
from guida_cli.rules.schedules.jobs import Job
from guida_cli.rules.text import count
from guida_cli.scripting import scripts
from guida_cli.scripting.javascript import node
from guida_cli.scripting.python import printing
from guida_cli.store.alerts import deliveries

_SECRET = re.compile(r"""^\s*(?:#|//).*|\bg\.secret\(\s*["'](\w+)["']\s*\)""", re.MULTILINE)
_LOW_DISK_BYTES = 200 * 1024 * 1024


class Finding(Struct, frozen=True):
    check: str
    ok: bool
    detail: str


def problems(workspace: Workspace) -> list[str]:
    found: list[str] = []
    used: list[str | None] = []

    @contextmanager
    def noting() -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            found.append(str(error))

    found += filter(None, [env_file.read(workspace.root).problem])
    with noting():
        config = workspace.configured().config
        if not (config.reviews or (workspace.root / SCHEDULES_FILE).exists()):
            workspace.declared_pools()
        used += [pool.script for pool in config.pools]
        for crawl in (pool for pool in config.pools if pool.crawl):
            with noting():
                CrawlPlan(crawl)
        for pool in config.pools:
            with noting():
                if pool.form:
                    FormPlan(pool.queue, pool.form)
                elif not (pool.script or pool.crawl):
                    found.append(f'queues.json: the pool of "{pool.queue}": {NO_WORK}')
        used += [script for review in config.reviews for script in review.scripts]
    with noting():
        declared = workspace.schedules
        for dispatcher in declared.dispatchers.values():
            used += [dispatcher.producer, dispatcher.child]
        for task in declared.tasks.values():
            used += [task.batch.producer, task.batch.consumer] if task.batch else [task.process]
        for name in declared.task_names:
            with noting():
                job = Job.of(declared, name)
                found += (
                    f"{SCHEDULES_FILE}: tasks.{name}: {env_file.not_set(one)}"
                    for one in job.missing_secrets()
                )
                _check_task(workspace, job)
        for name, notifier in declared.notifiers.items():
            with noting():
                _check_program(workspace, f"notify.{name}", sending.target_of(name, notifier), notifier)
    if not found:
        for options in sessions.browser_tables(workspace):
            used.append(options.login)
            with noting():
                sessions.signed_in_at(workspace, options)
            with noting():
                Identity(sessions.located(workspace, options))
    with printing.captured(), chdir(workspace.root):
        for script in dict.fromkeys(filter(None, used)):
            with noting():
                scripts.load(workspace.root, script)
                found += (
                    f"{script}: {env_file.not_set(name)}"
                    for name in _missing_secrets(workspace.root / script)
                )
    return list(dict.fromkeys(found))


def contents(workspace: Workspace) -> str:
    """What the workspace declares, such as "2 pools, 1 task"."""
    declared = workspace.schedules
    tables: dict[str, Sized] = {"pool": workspace.config.pools, "review": workspace.config.reviews}
    tables |= {"task": declared.tasks, "dispatcher": declared.dispatchers, "notifier": declared.notify}
    return ", ".join(count(len(table), noun) for noun, table in tables.items() if table) or "nothing declared"


def examine(workspace: Workspace) -> list[Finding]:
    checks: dict[str, Callable[[], str]] = {
        "workspace": lambda: _workspace(workspace),
        "store": lambda: _store(workspace),
        **({"notifiers": lambda: _notifiers(workspace)} if notifying.declared(workspace).notifiers else {}),
        "browser": lambda: asyncio.run(_browser()),
        "javascript": _node,
    }
    findings = []
    for name, check in checks.items():
        try:
            findings.append(Finding(name, True, check()))
        except GuidaError as error:
            findings.append(Finding(name, False, str(error)))
    return findings


def _check_task(workspace: Workspace, job: Job) -> None:
    order = schedules.input_for(workspace, job, time.time(), time.time(), [])
    try:
        if job.task.drain:
            workers.pool_of(workspace, job.task.drain)
        if job.task.crawl:
            passes.declared_crawl(workspace, job.task.crawl)
    except UsageError as error:
        raise task_error(job.name, job.task.kind, error) from None
    _check_program(workspace, f"tasks.{job.name}", order.command, job.task)


def _check_program(workspace: Workspace, table: str, argv: list[str], config: object) -> None:
    program = argv[0] if getattr(config, "command", None) else None
    if program and not shutil.which(
        workspace.root / program if "/" in program else program, path=command.environment()["PATH"]
    ):
        raise UsageError(
            f'{SCHEDULES_FILE}: {table}.command: there is no program "{program}" that can be run'
        )


def _missing_secrets(script: Path) -> list[str]:
    """Those that it names in so many words, outside its comments."""
    names = _SECRET.findall(script.read_text(errors="replace"))
    return [name for name in names if name and not os.environ.get(name)]


def _notifiers(workspace: Workspace) -> str:
    declared = notifying.declared(workspace).notifiers
    for name, notifier in declared.items():
        sending.target_of(name, notifier)
    with workspace.db.read() as tx:
        failing = [one for one in deliveries.backlogs(tx) if one.error and one.notifier in declared]
    if failing:
        lines = (f"{count(one.alerts, 'alert')} cannot reach {one.notifier}: {one.error}" for one in failing)
        raise UsageError(f"{'; '.join(lines)}. They are kept; `guida notify test` tries now")
    return f"no alert is waiting for {', '.join(declared)}; `guida notify test` sends one"


def _workspace(workspace: Workspace) -> str:
    if not workspace.has_config:
        return f"none in {workspace.root}; `guida init` starts one"
    if found := problems(workspace):
        raise UsageError("; ".join(found))
    return f"{workspace.root}, with {contents(workspace)}"


def _store(workspace: Workspace) -> str:
    if not (workspace.has_config or workspace.state_dir.exists() or workspace.database_url):
        return "none yet"
    db = workspace.db
    if damage := db.verify():
        raise UsageError(f"{db.name} is not sound: {damage[0]}")
    with db.write():
        free = shutil.disk_usage(workspace.state_dir).free
    if free < _LOW_DISK_BYTES:
        raise UsageError(
            f"only {free >> 20} MB are free in {workspace.state_dir}; make room, or `guida prune`"
        )
    return f"{db.name} is sound, with {free / 1e9:.1f} GB free here"


async def _browser() -> str:
    chromium = Chromium()
    try:
        await chromium.try_out()
        return f"{find_browser()}, version {await chromium.version()}"
    finally:
        await chromium.close()


def _node() -> str:
    asked = subprocess.run([node.command()[0], "--version"], capture_output=True, text=True)
    if asked.returncode:
        raise UsageError(f"Playwright's Node does not start: {asked.stderr.strip()}")
    return f"Node {asked.stdout.strip()}"
