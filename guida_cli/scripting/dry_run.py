"""A dry run of a per-item script: its calls are recorded, and none has a lasting effect.

Its store writes and its verdict are buffered anyway, so only the calls that act at once need a substitute.
"""

import hashlib
import inspect
import json
import shutil
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import Any, Literal, NoReturn

from msgspec import Struct

from guida_cli import masking
from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import dumps
from guida_cli.network.http_client import Response
from guida_cli.network.reply import SAFE_METHODS
from guida_cli.operations.workspace import Workspace
from guida_cli.pages.chromium.actions import names_a_url
from guida_cli.scripting.api.dom import Dom, SavedFile
from guida_cli.scripting.api.files import Entry, File, Files
from guida_cli.scripting.api.http import Http
from guida_cli.scripting.api.root import G
from guida_cli.scripting.catalog import calls, camel, namespaces
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.traits import Does

Role = Literal["read", "write"]


class Step(Struct, frozen=True):
    """What a call read from a page, or what it would have written."""

    role: Role
    call: str
    values: Any


class DryRun:
    """One run. `answers` are shared between runs, so that each `g.http` request goes out once."""

    def __init__(self, scratch: Path, answers: dict[str, Response]) -> None:
        self.steps: list[Step] = []
        self.needs_browser: str | None = None
        """The call that it was stopped at, before the call could act on the site."""
        self.obstacle: str | None = None
        self.withheld: list[str] = []
        self.answers = answers
        self._scratch = Workspace(scratch)

    def intercept(self, g: G, context: ExecutionContext) -> None:
        """Replaces the calls of `g` that would have a lasting effect."""
        scratch = copy(context)
        scratch.workspace = self._scratch
        g.http, g.workspace, g.dom = (
            _Http(context, self),
            _Files(context, scratch),
            _Dom(context, scratch, self),
        )
        g.page = self._watched("page", g.page)  # type: ignore[method-assign]
        # Inner namespaces first, while their owners are still the real ones.
        for path, _ in reversed(list(namespaces())[1:]):
            *way, name = path.rstrip(".").split(".")
            owner = getattr(g, way[0]) if way else g
            setattr(owner, name, _Watched(getattr(owner, name), path, self._watched))

    def record(self, role: Role, path: str, values: Any) -> None:
        # Through JSON, since the script may go on to change what it passed.
        self.steps.append(Step(role, f"g.{camel(path)}", masking.mask_all(json.loads(dumps(values)))))

    def _watched(self, path: str, method: Callable[..., Any]) -> Callable[..., Any]:
        """Returns the method as the dry run offers it: refused, recorded or unchanged."""
        traits = calls()[path].traits
        if traits & (Does.NEED_BROWSER | Does.TAKE_ITEM):
            return lambda *_, **__: self.refuse(path)

        async def read(*values: Any, **options: Any) -> Any:
            result = await method(*values, **options)
            asked = {"selector": _named(method, values, options).get("selector")}
            self.record("read", path, asked | {"result": result})
            return result

        def write(*values: Any, **options: Any) -> Any:
            result = None if Does.WRITE_AT_ONCE in traits else method(*values, **options)
            self.record("write", path, _named(method, values, options))
            return result

        if Does.READ_PAGE in traits:
            return read
        return write if traits & (Does.WRITE | Does.WRITE_AT_ONCE | Does.WRITE_FILE) else method

    def refuse(self, path: str) -> NoReturn:
        call = f"g.{camel(path)}"
        if Does.NEED_BROWSER in calls()[path].traits:
            self.needs_browser = call
        else:
            self.obstacle = f"{call} would take another item from its queue"
        raise UsageError(f"a comparison stops at {call}")


class _Watched:
    """A namespace of `g` whose calls pass through the dry run."""

    def __init__(self, namespace: object, path: str, watch: Callable[[str, Any], Any]) -> None:
        vars(self).update(vars(namespace))
        self._watch: Callable[[str], Any] = lambda name: watch(path + name, getattr(namespace, name))

    def __getattr__(self, name: str) -> Any:
        return self._watch(name)


class _Http(Http):
    def __init__(self, context: ExecutionContext, dry_run: DryRun) -> None:
        super().__init__(context)
        self._dry_run = dry_run

    async def _send(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None, timeout: float
    ) -> Response:
        dry_run = self._dry_run
        if method not in SAFE_METHODS:
            dry_run.record("write", "http.request", {"method": method, "url": url, "body": _readable(body)})
            dry_run.withheld.append(masking.mask(f"{method} {url}"))
            return Response(200, "OK", True, url, {"content-type": "application/json"}, "{}")
        request = dumps([method, url, headers])
        if request not in dry_run.answers:
            dry_run.answers[request] = await super()._send(method, url, headers, body, timeout)
        return dry_run.answers[request]


class _Files(Files):
    """A file is copied to the scratch folder when it is first written, and is read from there afterwards."""

    def __init__(self, context: ExecutionContext, scratch: ExecutionContext) -> None:
        super().__init__(context)
        self._scratch_context = scratch

    def read_file(self, path: str, *, encoding: str = "utf-8-sig") -> File:
        return self._holder_of(path).read_file(self._relative(path), encoding=encoding)

    def get_entry(self, path: str) -> Entry | None:
        return self._holder_of(path).get_entry(self._relative(path))

    def write_file(self, path: str, content: str, *, append: bool = False) -> Entry:
        real, own = self._context.path(path), self._scratch_context.path(self._relative(path))
        if append and real.is_file() and not own.exists():
            own.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(real, own)
        return Files(self._scratch_context).write_file(self._relative(path), content, append=append)

    def _holder_of(self, path: str) -> Files:
        return Files(
            self._scratch_context
            if self._scratch_context.path(self._relative(path)).is_file()
            else self._context
        )

    def _relative(self, path: str) -> str:
        return self._context.workspace.shown(self._context.path(path))


class _Dom(Dom):
    def __init__(self, context: ExecutionContext, scratch: ExecutionContext, dry_run: DryRun) -> None:
        super().__init__(context)
        self._scratch_context = scratch
        self._dry_run = dry_run

    async def download(
        self, source: str, path: str, *, browser_tab_id: str | None = None, timeout: float = 60_000
    ) -> SavedFile:
        tab = self._context.tab(browser_tab_id)
        if not (names_a_url(source) or await tab.first(source, "href")):
            self._dry_run.refuse("dom.click")
        file = self._scratch_context.path(self._context.workspace.shown(self._context.path(path)))
        await tab.download(source, file, timeout)
        with file.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
        self._dry_run.record("write", "dom.download", {"path": path, "sha256": digest})
        return SavedFile(path, file.stat().st_size)


def _named(method: Callable[..., Any], values: tuple[Any, ...], options: dict[str, Any]) -> dict[str, Any]:
    arguments = inspect.signature(method).bind(*values, **options).arguments
    return {camel(name): value for name, value in arguments.items()}


def _readable(body: bytes | None) -> Any:
    text = (body or b"").decode(errors="replace")
    try:
        return json.loads(text)
    except ValueError:
        return text
