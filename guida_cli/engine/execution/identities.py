"""Turns a `browser` table into a network identity. Those that name one session share it."""

from collections.abc import Callable
from pathlib import Path

from guida_cli import masking
from guida_cli.config.browser import BrowserOptions
from guida_cli.errors import UsageError
from guida_cli.network.identity import Identity
from guida_cli.network.session import Session
from guida_cli.operations import sessions
from guida_cli.operations.workspace import Workspace
from guida_cli.pages import selectors
from guida_cli.pages.chromium.endpoint import Endpoint
from guida_cli.pages.errors import PageError


class Identities:
    def __init__(self, workspace: Workspace, warn: Callable[[str], None]) -> None:
        self._workspace = workspace
        self._warn = warn
        self._sessions: dict[Path, Session] = {}

    def of(self, options: BrowserOptions) -> Identity:
        """Raises UsageError if the options name a session, a CA or a secret that is not there."""
        for secret in Endpoint(options.endpoint).secrets if options.endpoint else ():
            masking.add(secret)
        if options.signed_out:
            try:
                selectors.parse(options.signed_out)
            except PageError as error:
                raise UsageError(f"signedOut: {error}") from None
        return Identity(sessions.located(self._workspace, options), self._session(options))

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    def _session(self, options: BrowserOptions) -> Session | None:
        if not (name := options.session_name):
            return None
        file = sessions.file(self._workspace, name)
        if file.path not in self._sessions or not file.path.exists():
            self._sessions[file.path] = Session(file, self._warn, may_be_missing=bool(options.login))
        self._sessions[file.path].refresh()
        return self._sessions[file.path]
