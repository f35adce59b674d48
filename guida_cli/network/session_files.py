"""Sign-ins on disk: one private file for each session."""

import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import msgspec

from guida_cli.config.browser import check_session_name
from guida_cli.errors import UsageError


class Cookie(TypedDict):
    """A cookie in Playwright's form. A domain with no leading dot means that host alone, and -1 no expiry."""

    name: str
    value: str
    domain: str
    path: str
    expires: float
    httpOnly: bool
    secure: bool
    sameSite: NotRequired[str]
    partitionKey: NotRequired[str]


CookieKey = tuple[str, str, str, str | None]


def keyed(cookies: Iterable[Cookie]) -> dict[CookieKey, Cookie]:
    return {(c["name"], c["domain"], c["path"], c.get("partitionKey")): c for c in cookies}


class SignIn(msgspec.Struct, frozen=True, rename="camel"):
    signed_in_at: float
    """Identifies the sign-in. It stays the same while cookies rotate."""
    cookies: list[Cookie]
    origins: list[Any]


class SessionFile:
    def __init__(self, folder: Path, name: str) -> None:
        try:
            self.name = check_session_name(name)
        except ValueError as error:
            raise UsageError(str(error)) from None
        self.path = folder / f"{name}.json"

    def stamp(self) -> object:
        """Returns a value that changes whenever the file does."""
        try:
            facts = self.path.stat()
        except OSError:
            return None
        return facts.st_ino, facts.st_mtime_ns, facts.st_size

    def read(self) -> SignIn:
        advice = f"Sign in with `guida login {self.name} URL`"
        try:
            return msgspec.json.decode(self.path.read_bytes(), type=SignIn)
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
            self._write(SignIn(time.time(), cookies, origins))

    def amend(self, signed_in_at: float, rotated: dict[CookieKey, Cookie]) -> None:
        """Saves rotated cookies, unless that sign-in has been replaced."""
        with self._locked():
            saved = self.read()
            if saved.signed_in_at == signed_in_at:
                self._write(SignIn(signed_in_at, [*(keyed(saved.cookies) | rotated).values()], saved.origins))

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

    def _write(self, sign_in: SignIn) -> None:
        draft = self.path.with_suffix(".draft")
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(msgspec.json.encode(sign_in))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)
