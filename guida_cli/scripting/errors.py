"""The errors of scripts, and the messages that describe them."""

import os
import traceback
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from types import FrameType

from msgspec import Struct

from guida_cli.errors import GuidaError, PermanentError, UsageError
from guida_cli.pages.errors import BrowserUnavailable

_PACKAGE = str(Path(__file__).parent.parent)


class SetupError(UsageError):
    """The script cannot work for any item: it is missing or malformed, or lacks a module or a secret."""


class RunnerDied(GuidaError):
    """The process that ran the script died while it ran."""


class MustStartOver(GuidaError):
    """The script could not go on in another process. It has had no effect, and its item runs again at no cost."""


class Stopped(BaseException):
    """Raised inside a script whose attempt is over. Not an Exception, so that scripts do not catch it."""


class ScriptError(Struct, frozen=True):
    """What a script threw, with the place in the user's code."""

    message: str
    trace: str = ""
    exception: BaseException | None = None

    @property
    def is_permanent(self) -> bool:
        return isinstance(self.exception, PermanentError)

    @property
    def is_setup(self) -> bool:
        return isinstance(self.exception, SetupError | BrowserUnavailable)


def is_guida_file(file: str) -> bool:
    return file.startswith(_PACKAGE)


class Source(Struct, frozen=True, dict=True):
    """A script's file, and the workspace that holds the rest of the user's code."""

    path: Path
    root: Path

    @staticmethod
    def of(root: Path, name: str) -> "Source":
        return _source(os.path.realpath(root / name), root)

    @cached_property
    def name(self) -> str:
        return self._shown(self.path)

    def owns(self, file: str) -> bool:
        path = Path(file)
        installed = is_guida_file(file) or {"site-packages", "node_modules"}.intersection(path.parts)
        return path == self.path or (path.is_relative_to(self.root) and not installed)

    def locate(self, innermost_first: Iterable[tuple[str, int | None]]) -> str:
        """The innermost line of the user's own code that an error passed through."""
        places = (f"{self._shown(Path(file))}:{line}" for file, line in innermost_first if self.owns(file))
        return next(places, self.name)

    def own_frame(self, frame: FrameType | None) -> FrameType | None:
        """The innermost frame of the user's code, unless that has called into guida."""
        while frame and not self.owns(frame.f_code.co_filename):
            if is_guida_file(frame.f_code.co_filename):
                return None
            frame = frame.f_back
        return frame

    def _shown(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)


@lru_cache(maxsize=1024)
def _source(file: str, root: Path) -> Source:
    return Source(Path(file), root)


def describe(error: BaseException, source: Source) -> ScriptError:
    if isinstance(error, GuidaError):
        # It shows no trace, and building one costs more than fetching a page.
        frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        own = [(file, line) for file, line in reversed(frames) if not is_guida_file(file)]
        return ScriptError(f"{source.locate(own)}: {error}", "", error)
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [frame for frame in summary.stack if not is_guida_file(frame.filename)]
    places = [(frame.filename, frame.lineno) for frame in summary.stack]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
        what = f"{type(error).__name__}: {error.msg}"
    else:
        what = message_of(error)
    trace = "".join(summary.format()).strip()
    cause = SetupError(what) if isinstance(error, ImportError) else error
    return ScriptError(f"{source.locate(places[::-1])}: {what}", trace, cause)


def message_of(error: BaseException) -> str:
    if isinstance(error, GuidaError):
        return str(error)
    return traceback.format_exception_only(error)[0].strip()
