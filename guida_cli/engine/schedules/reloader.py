"""Reloads `schedules.toml` when it is edited under a running scheduler."""

from collections.abc import Callable

from guida_cli.config.schedules import FILE_NAME, load_schedules
from guida_cli.errors import UsageError
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.jobs import Job, jobs_of


class ScheduleFile:
    def __init__(self, workspace: Workspace, warn: Callable[[str], None]) -> None:
        self.jobs: dict[str, Job] = {}
        self._workspace = workspace
        self._path = workspace.root / FILE_NAME
        self._warn = warn
        self._seen = self._loaded = self._version()
        self._load()

    def refresh(self) -> bool:
        """Loads a new version, and returns whether there was one. It waits a round, in case it is half-written."""
        earlier, self._seen = self._seen, self._version()
        if self._seen != earlier or self._seen == self._loaded:
            return False
        self._loaded = self._seen
        return self._load()

    def _load(self) -> bool:
        if self._loaded is None and not self.jobs:
            return False
        try:
            self._workspace.schedules = load_schedules(self._path)
        except UsageError as error:
            self._warn(f"{error} (the last good version keeps running)")
            return False
        jobs, problems = jobs_of(self._workspace.schedules)
        for name, problem in problems.items():
            if name in self.jobs:
                jobs[name] = self.jobs[name]
            self._warn(
                f"{problem} ({'its last good version keeps running' if name in jobs else 'it will not run'})"
            )
        self.jobs = jobs
        return True

    def _version(self) -> tuple[int, ...] | None:
        try:
            facts = self._path.stat()
        except OSError:
            return None
        return facts.st_ino, facts.st_size, facts.st_ctime_ns
