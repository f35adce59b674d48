"""Sign-ins on disk: one private file for each session."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from guida_cli.config.browser import check_session_name
from guida_cli.errors import UsageError
from guida_cli.network.cookies import Cookie, CookieKey, keyed


class SavedSignIn(msgspec.Struct, frozen=True, rename="camel"):
    """Playwright's `storage_state`, with a time."""

    cookies: list[Cookie]
    origins: list[Any]
    signed_in_at: float = 0
    """Identifies the sign-in. It stays the same while cookies rotate."""


class SessionFile:
    def __init__(self, folder: Path, name: str, root: Path = Path()) -> None:
        """A name that ends in .json is a file under `root`, unless a session has been saved by that name."""
        try:
            self.name = check_session_name(name)
        except ValueError as error:
            raise UsageError(str(error)) from None
        self.path = folder / f"{name}.json"
        if name.endswith(".json") and not self.path.exists():
            self.path = root / name

    def stamp(self) -> object:
        """Returns a value that changes whenever the file does."""
        try:
            facts = self.path.stat()
        except OSError:
            return None
        return facts.st_ino, facts.st_mtime_ns, facts.st_size

    def read(self) -> SavedSignIn:
        advice = f"Sign in with `guida login {self.name} URL`"
        try:
            saved = msgspec.json.decode(self.path.read_bytes(), type=SavedSignIn)
            return (
                saved
                if saved.signed_in_at
                else SavedSignIn(saved.cookies, saved.origins, self.path.stat().st_mtime)
            )
        except FileNotFoundError:
            others = ", ".join(sorted(path.stem for path in self.path.parent.glob("*.json")))
            known = f" (saved: {others})" if others else ""
            raise UsageError(f'there is no session "{self.name}"{known}. {advice}') from None
        except OSError as error:
            raise UsageError(f"cannot read {self.path}: {error.strerror}") from None
        except msgspec.DecodeError as error:
            raise UsageError(f"{self.path} is not a saved session: {error}. {advice}") from None

    def replace(self, cookies: list[Cookie], origins: list[Any]) -> None:
        with self._locked():
            self._write(SavedSignIn(cookies, origins, time.time()))

    def amend(self, signed_in_at: float, rotated: dict[CookieKey, Cookie]) -> None:
        """Saves rotated cookies, unless that sign-in has been replaced."""
        with self._locked():
            saved = self.read()
            if saved.signed_in_at == signed_in_at:
                self._write(
                    SavedSignIn([*(keyed(saved.cookies) | rotated).values()], saved.origins, signed_in_at)
                )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                yield
            finally:
                os.close(folder)
        except OSError as error:
            raise UsageError(f"cannot write {self.path}: {error.strerror}") from None

    def _write(self, sign_in: SavedSignIn) -> None:
        draft = self.path.with_suffix(".draft")
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(msgspec.json.encode(sign_in))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)
