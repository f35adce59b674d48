"""Running a login script: once for all workers and processes, and not so often that an account gets locked."""

import asyncio
import fcntl
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec

from guida_cli.errors import GuidaError
from guida_cli.network.session import Session

MOST_TRIES = 3
PAUSE_SECONDS = 1.0
_LOCK_SECONDS = 900
_POLL_SECONDS = 0.05
_IN_FLIGHT_SECONDS = 1
"""An item that starts this soon after a process has given up was checked out before the pool was held."""


class SignInFailure(msgspec.Struct, frozen=True):
    error: str
    is_final: bool = False
    """Another try would not help, as with a wrong password, and might lock the account."""


class _Tries(msgspec.Struct):
    """The sign-ins since one last served an item. All processes keep it in one file, which is also their lock."""

    count: int = 0
    error: str | None = None
    given_up_at: float = 0
    is_final: bool = False


class SignIn:
    def __init__(
        self,
        script: str,
        session: Session,
        file: Path,
        run: Callable[[], Awaitable[SignInFailure | None]],
        is_stopping: Callable[[], bool],
        can_be_held: bool,
    ) -> None:
        """`run` runs the script and saves the session. It returns the error, if there was one.

        Work that cannot be held, such as a batch, would try anew for each record. So for that, giving up is final.
        """
        self._script = script
        self._session = session
        self._file = file
        self._run = run
        self._is_stopping = is_stopping
        self._can_be_held = can_be_held
        self._refusal: str | None = None
        self._made_at = time.time()
        self._turn = asyncio.Lock()
        self._may_have_tries = True
        self._has_served = False
        """An item has succeeded, and the file was busy, so that the count there is yet to be cleared."""
        self._successes = self._turned_down = 0
        self._asked: Counter[str] = Counter()
        self._successes_when_asked: dict[str, int] = {}

    @property
    def is_due(self) -> bool:
        return self._session.signed_in_at in (0, self._session.expired)

    async def ensure(self) -> str | None:
        """Signs in if that is due, unless another worker or process does.

        Returns why it has given up, if it has. The reason is empty if guida is stopping.
        """
        began = time.time()
        if not self.is_due:
            return None
        async with self._turn:
            if self.is_due and (self._can_be_held or not self._refusal):
                async with self._locked() as file:
                    self._session.refresh()
                    stuck = f"{self._script} does not end in another process"
                    self._refusal = await self._sign_in(file, began) if file else stuck
            if not self.is_due:
                return None
            return "" if self._is_stopping() else self._refusal

    def expire(self, signed_in_at: float | None, asker: str) -> None:
        """Makes a sign-in due. Raises GuidaError for an item that no sign-in helps, while others succeed."""
        self._asked[asker] += 1
        others_succeed = self._successes > self._successes_when_asked.setdefault(asker, self._successes)
        if self._asked[asker] > MOST_TRIES and others_succeed:
            self._turned_down += self._asked[asker] == MOST_TRIES + 1
            if self._turned_down < MOST_TRIES:
                raise GuidaError(
                    f"it has asked for a new sign-in {MOST_TRIES} times, while other items succeed"
                )
        if signed_in_at == self._session.signed_in_at:
            self._session.expired = signed_in_at

    def note_success(self, asker: str) -> None:
        self._successes += 1
        self._has_served = self._may_have_tries
        if self._asked.pop(asker, 0):
            del self._successes_when_asked[asker]
            self._turned_down = 0
        if self._may_have_tries and self._turned_down < MOST_TRIES and not self.is_due:
            with suppress(OSError), self._file.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                file.truncate()
                self._may_have_tries = self._has_served = False

    async def _sign_in(self, file: IO[bytes], began: float) -> str | None:
        tries = _read(file)
        if tries.given_up_at and max(began - _IN_FLIGHT_SECONDS, self._made_at) > tries.given_up_at:
            tries, self._turned_down = _Tries(), 0  # Someone has resumed the work.
        elif self._has_served and self._turned_down < MOST_TRIES:
            tries = _Tries()
        self._may_have_tries, self._has_served = True, False
        while self.is_due and not self._is_stopping():
            if tries.count >= MOST_TRIES or tries.is_final:
                tries.given_up_at = tries.given_up_at or time.time()
                _write(file, tries)
                if tries.is_final:
                    return f"{self._script} has failed: {tries.error}"
                why = (
                    f"the last time with: {tries.error}"
                    if tries.error
                    else "and items still asked to sign in again. Either the site refuses it unseen, "
                    'or "signedOut" also fits a signed-in page'
                )
                return f"{self._script} has run {tries.count} times in vain, {why}"
            if tries.error:
                await asyncio.sleep(PAUSE_SECONDS * tries.count)
            # Counted first, so that a process that is killed over and over cannot lock the account either.
            tries.count += 1
            _write(file, tries)
            failure = await self._run()
            tries.error, tries.is_final = (failure.error, failure.is_final) if failure else (None, False)
            if self._is_stopping():
                tries = _Tries(tries.count - 1)  # It has not failed, but been cut short.
            _write(file, tries)
            self._session.refresh()
        return None

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[IO[bytes] | None]:
        give_up_at = time.monotonic() + _LOCK_SECONDS
        self._file.touch(0o600)
        with self._file.open("r+b") as file:
            while (
                not (is_locked := _try_to_lock(file))
                and time.monotonic() < give_up_at
                and not self._is_stopping()
            ):
                await asyncio.sleep(_POLL_SECONDS)
            yield file if is_locked else None


def _try_to_lock(file: IO[bytes]) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _read(file: IO[bytes]) -> _Tries:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(file.read(), type=_Tries)
    return _Tries()


def _write(file: IO[bytes], tries: _Tries) -> None:
    file.seek(0)
    file.write(msgspec.json.encode(tries))
    file.truncate()
