"""A workspace: the folder with the config, the scripts and the store."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from guida_cli.config import env_file, queues
from guida_cli.config.queues import PoolConfig, QueuesConfig
from guida_cli.config.validation import suggest
from guida_cli.errors import UsageError
from guida_cli.masking import excerpt
from guida_cli.operations import stores
from guida_cli.store.database import Database

if TYPE_CHECKING:
    from guida_cli.config.schedules import Schedules

SCHEDULES_FILE = "schedules.toml"
CONFIG_FILES = (queues.FILE_NAME, SCHEDULES_FILE)
STATE_FOLDER = ".guida"


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.state_dir = self.root / STATE_FOLDER
        self.database_url = stores.configured_url(self.root)

    @classmethod
    def find(cls, given: Path | None = None) -> Self:
        """The folder given, else the nearest one upward with a config file, else the current one."""
        if given:
            if not given.is_dir():
                raise UsageError(f"the workspace {given} is not a folder; `guida init {given}` makes one")
            return cls(given)
        here = Path.cwd()
        return cls(next((folder for folder in (here, *here.parents) if _has_config(folder)), here))

    @property
    def has_config(self) -> bool:
        return _has_config(self.root)

    def existing(self) -> Self:
        """For commands that only look: in the wrong folder, an empty answer would mislead."""
        if not (self.has_config or self.state_dir.is_dir() or self.database_url):
            raise self._no_config()
        return self

    def configured(self) -> Self:
        if not self.has_config:
            raise self._no_config(" or ".join(CONFIG_FILES))
        return self

    @cached_property
    def config(self) -> QueuesConfig:
        path = self.root / queues.FILE_NAME
        return queues.load_queues(path) if path.exists() else QueuesConfig()

    @cached_property
    def schedules(self) -> "Schedules":
        """A running scheduler replaces it when the file is edited."""
        from guida_cli.config.schedules import Schedules, load_schedules

        path = self.root / SCHEDULES_FILE
        return load_schedules(path) if path.exists() else Schedules()

    def declared_schedules(self) -> "Schedules":
        if not (self.root / SCHEDULES_FILE).exists():
            raise self._no_config(SCHEDULES_FILE, "guida schedule add")
        return self.schedules

    def declared_pools(self) -> tuple[PoolConfig, ...]:
        if not (self.root / queues.FILE_NAME).exists():
            raise self._no_config()
        if not self.config.pools:
            raise UsageError(f'{queues.FILE_NAME} declares no pool; add one under "pools"')
        return self.config.pools

    def pool(self, queue: str) -> PoolConfig:
        pools = {pool.queue: pool for pool in self.declared_pools()}
        if queue not in pools:
            raise UsageError(f'{queues.FILE_NAME} has no pool for the queue "{queue}"{suggest(queue, pools)}')
        return pools[queue]

    def pools(self, queues: Iterable[str]) -> Sequence[PoolConfig]:
        """The pools of those queues. With none named, every declared pool."""
        return [self.pool(queue) for queue in dict.fromkeys(queues)] or self.declared_pools()

    def forget_config(self) -> None:
        """Has the config files read again at their next use."""
        vars(self).pop("config", None)
        vars(self).pop("schedules", None)

    def environment(self) -> dict[str, str]:
        """The environment under which a child process of guida's opens this workspace and its store."""
        own = {"GUIDA_WORKSPACE": str(self.root), stores.URL_VARIABLE: self.database_url or ""}
        return env_file.own_environment() | own

    @cached_property
    def db(self) -> Database:
        return stores.open_own(self.private_folder(), self.database_url)

    def private_folder(self, name: str = "") -> Path:
        """The state folder, or a folder in it, made if need be."""
        try:
            if not self.state_dir.is_dir():
                self.state_dir.mkdir(0o700, exist_ok=True)
                (self.state_dir / ".gitignore").write_text("*\n")
            (self.state_dir / name).mkdir(0o700, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot make {self.state_dir / name}: {error.strerror}") from None
        return self.state_dir / name

    def path(self, relative: str) -> Path:
        """For paths that may come from a page or an item, and so must not lead out or into the store."""
        try:
            path = (self.root / relative).resolve()
        except (ValueError, OSError, RuntimeError):
            raise UsageError(f"{excerpt(relative, 200)} is not a valid path") from None
        if not path.is_relative_to(self.root):
            raise UsageError(f'"{relative}" is outside the workspace')
        if path.is_relative_to(self.state_dir.resolve()):
            raise UsageError(f'"{relative}" is in {STATE_FOLDER}, which is guida\'s own')
        return path

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def close(self) -> None:
        if "db" in self.__dict__:
            self.db.close()
            del self.db

    def _no_config(self, file: str = queues.FILE_NAME, maker: str = "guida init") -> UsageError:
        return UsageError(
            f"there is no {file} in {self.root}. Go to your workspace, name it with "
            f"`guida -w DIR`, or start one with `{maker}`"
        )


def _has_config(folder: Path) -> bool:
    return any((folder / name).is_file() for name in CONFIG_FILES)
