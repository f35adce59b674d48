"""Under `guida up`: applies edits of `queues.json`, `.env`, scripts and their imports, and restarts pools."""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from guida_cli import masking
from guida_cli.config import env_file
from guida_cli.config.queues import FILE_NAME, PoolConfig
from guida_cli.engine.pools.manager import PoolManager
from guida_cli.engine.runtime.file_watch import FileWatch
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.errors import UsageError
from guida_cli.operations.alerts import notifying
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.work.causes import STREAK
from guida_cli.scripting import imports
from guida_cli.store.transaction import Tx
from guida_cli.store.work import queues

_ROUND_SECONDS = 0.25
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 5, 300
"""For causes that no edit mends, such as a missing browser."""


class _Declared:
    """A declared pool, and the files that it runs."""

    def __init__(self, config: PoolConfig, root: Path) -> None:
        self.config = config
        self.problem: str | None = None
        """What is wrong with an edit, while the last good version keeps running."""
        self.retry_at: float | None = None
        """Set while an error keeps it from running."""
        self._wait = _FIRST_RETRY_SECONDS
        self._root = root
        self.files = FileWatch(self._files)

    def retry_later(self) -> None:
        self.retry_at, self._wait = time.monotonic() + self._wait, min(2 * self._wait, _LONGEST_RETRY_SECONDS)

    def _files(self) -> Iterator[Path]:
        for script in (self._root / name for name in (self.config.script, self.config.browser.login) if name):
            yield from imports.files_of(script)
            if self.problem or self.retry_at:
                # It may lack a module, or have one that has never been imported whole.
                for folder in {self._root, script.parent}:
                    yield from (folder, *folder.glob("*.py"))


class Reloader:
    def __init__(self, runtime: Runtime, pools: PoolManager | None) -> None:
        """With no `pools`, as under a plain scheduler, only `.env` and Python's imports are kept current."""
        self._runtime, self._root, self._pools = runtime, runtime.workspace.root, pools
        self._env = FileWatch(lambda: [self._root / env_file.FILE_NAME])
        self._known_modules: set[Path] = set()
        self._modules = FileWatch(self._module_files)
        self._config = FileWatch(lambda: [self._root / FILE_NAME])
        self._config_problem: str | None = None
        self._declared = {one.queue: _Declared(one, self._root) for one in runtime.workspace.config.pools}
        self._told: str | None = None

    async def run(self) -> None:
        while await self._runtime.lifecycle.sleep(_ROUND_SECONDS):
            has_new_env, has_new_modules = self._env.has_changed(), self._modules.has_changed()
            if has_new_env:
                env_file.export(self._root)
                masking.add_environment(os.environ)
            if has_new_env or has_new_modules:
                imports.forget_modules(self._root)
            if not self._pools:
                continue
            redeclared = self._read_config(self._pools) if self._config.has_changed() else set()
            for queue, one in self._declared.items():
                is_python = one.config.script.lower().endswith(".py")
                is_edited = one.files.has_changed() or has_new_env or (has_new_modules and is_python)
                await self._keep_current(self._pools, one, is_edited, queue in redeclared)
            await self._tell_of_problems()

    def _read_config(self, pools: PoolManager) -> set[str]:
        """Stops the pools that it no longer has. Returns the queues of those that are new or edited."""
        reporter = self._runtime.reporter
        try:
            config = self._runtime.workspace.config = Workspace(self._root).config
        except UsageError as error:
            self._config_problem = str(error)
            reporter.warn(f"{error} (the last good version keeps running)")
            return set()
        self._config_problem, before = None, self._declared
        edited = {
            one.queue for one in config.pools if one.queue not in before or before[one.queue].config != one
        }
        self._declared = {
            one.queue: _Declared(one, self._root) if one.queue in edited else before[one.queue]
            for one in config.pools
        }
        for pool in filter(None, map(pools.pool_of, before.keys() - self._declared.keys())):
            reporter.log(pool.config.queue, f"stopping, since {FILE_NAME} no longer has it")
            pool.stop()
        return edited

    async def _keep_current(
        self, pools: PoolManager, one: _Declared, is_edited: bool, is_redeclared: bool
    ) -> None:
        """A pool that a person has stopped stays so, until its own entry is edited."""
        queue, reporter = one.config.queue, self._runtime.reporter
        pool = pools.pool_of(queue)
        if pool and pool.error and not one.retry_at:
            one.retry_later()
        is_running = pool and not pool.stopping
        if not is_running and (is_redeclared or (is_edited and one.retry_at)):
            one.retry_at = time.monotonic()
        is_due = one.retry_at and one.retry_at <= time.monotonic() and not (pool and not pool.ended)
        try:
            if pool and is_running and (is_edited or is_redeclared):
                pool.replace(one.config)
                reporter.log(queue, "the edit applies from the next item on")
            elif is_due:
                if pool:
                    pools.forget(pool)
                await pools.start([one.config], drain=False)
                reporter.log(queue, "started")
            else:
                return
        except UsageError as error:
            if is_running:
                one.problem = str(error)
            else:
                one.retry_later()
            reporter.warn(
                f"{queue}: {error} ({'the last good version keeps running' if is_running else 'it waits'})"
            )
            return
        one.problem = one.retry_at = None
        if is_edited or is_redeclared:
            await self._runtime.committer.write(partial(_lift_hold_for_failures, queue=queue))

    async def _tell_of_problems(self) -> None:
        text = "; ".join(
            filter(None, [self._config_problem, *(one.problem for one in self._declared.values())])
        )
        if text != self._told:
            self._told, problems = text, {FILE_NAME: text} if text else {}
            await self._runtime.committer.write(
                lambda tx: notifying.note_problems(tx, problems, of_pools=True)
            )

    def _module_files(self) -> set[Path]:
        """One that an edit has broken is no longer among the imported, and is still watched."""
        self._known_modules.update(imports.own_modules(self._root).values())
        return self._known_modules


def _lift_hold_for_failures(tx: Tx, queue: str) -> None:
    if STREAK in (queues.snapshot(tx, queue, 0).hold_reason or ""):
        queues.set_paused(tx, queue, False)
