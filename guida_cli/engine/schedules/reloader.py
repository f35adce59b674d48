"""Reloads `schedules.toml` when it is edited under a running scheduler."""

from collections.abc import Callable

from guida_cli.config.schedules import FILE_NAME, load_schedules
from guida_cli.engine.runtime.file_watch import FileWatch
from guida_cli.errors import UsageError
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.schedules.jobs import Job, jobs_of


class ScheduleFile:
    def __init__(self, workspace: Workspace, warn: Callable[[str], None]) -> None:
        self.jobs: dict[str, Job] = {}
        self.problems: dict[str, str] = {}
        """By task, or under the file's name."""
        self._workspace = workspace
        self._path = workspace.root / FILE_NAME
        self._warn = warn
        self._watch = FileWatch(lambda: [self._path])
        self._load()

    def refresh(self) -> bool:
        """Loads a new version, and returns whether there was one."""
        if changed := self._watch.has_changed():
            self._load()
        return changed

    def _load(self) -> None:
        if not (self._path.exists() or self.jobs):
            return
        try:
            self._workspace.schedules = load_schedules(self._path)
        except UsageError as error:
            self.problems = {FILE_NAME: str(error)}
            self._warn(f"{error} (the last good version keeps running)")
            return
        jobs, self.problems = jobs_of(self._workspace.schedules)
        for name, problem in self.problems.items():
            if name in self.jobs:
                jobs[name] = self.jobs[name]
            self._warn(
                f"{problem} ({'its last good version keeps running' if name in jobs else 'it will not run'})"
            )
        self.jobs = jobs
