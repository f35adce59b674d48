"""A dry run of a script: its calls are recorded, and none has a lasting effect.

Its store writes and its verdict are buffered anyway, so only the calls that act at once need a substitute.
"""

import hashlib
import inspect
import json
import shutil
from collections.abc import Callable
from copy import copy
from email import message_from_bytes
from email.policy import HTTP
from functools import partial
from pathlib import Path
from typing import Any, Literal, NoReturn, cast

from msgspec import Struct, structs

from guida_cli import masking
from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import dumps
from guida_cli.network import urls
from guida_cli.network.messages import SAFE_METHODS, Answer, Request
from guida_cli.network.response import Response
from guida_cli.operations.workspace import Workspace
from guida_cli.pages.downloads import names_a_url
from guida_cli.pages.watch import PageWatch
from guida_cli.rules.text import count
from guida_cli.scripting.api.dom import Dom
from guida_cli.scripting.api.dom_files import Download, SavedFile
from guida_cli.scripting.api.files import Entry, File, Files
from guida_cli.scripting.api.http import Http, check_request
from guida_cli.scripting.api.root import G
from guida_cli.scripting.catalog import calls, namespaces
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import Stopped
from guida_cli.scripting.traits import Does, camel

Role = Literal["read", "write"]

_WRITES = Does.WRITE | Does.WRITE_AT_ONCE | Does.WRITE_FILE


class DryRunStep(Struct, frozen=True):
    """What a call read from a page, or what it would have written."""

    role: Role
    call: str
    values: Any


class DryRun:
    """One run. `answers` are shared between runs, so that each `g.http` request goes out once."""

    _watch: PageWatch

    def __init__(
        self,
        scratch: Path,
        answers: dict[str, Response],
        *,
        compares: bool = True,
        made_up: bytes | None = b"{}",
    ) -> None:
        """One that `compares` stops at the first call that needs a browser, and lets pages load as they like.

        `made_up` is the body of the answer to each request that is held back. With None, the first ends the run.
        """
        self._compares = compares
        self._made_up = made_up
        self.stopped_at: str | None = None
        """The request that was held back, and that ended it."""
        self.steps: list[DryRunStep] = []
        self.needs_browser: str | None = None
        """The call that it was stopped at, before the call could act on the site."""
        self.obstacle: str | None = None
        self.withheld: list[str] = []
        self.answers = answers
        self._scratch = Workspace(scratch)

    def intercept(self, g: G, context: ExecutionContext) -> None:
        """Replaces the calls of `g` that would have a lasting effect."""
        context.effects.hold_back = partial(self.hold_back, context)
        if not self._compares:
            self._watch = context.tab().watch = PageWatch(context.effects, is_dry=True)
        scratch = copy(context)
        scratch.workspace = self._scratch
        g.http, g.workspace, g.dom = (
            _Http(context, scratch, self),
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
        self.steps.append(DryRunStep(role, f"g.{camel(path)}", masking.mask_all(json.loads(dumps(values)))))

    def hold_back(self, context: ExecutionContext, request: Request) -> Answer:
        """Is given each request that may have an effect, whether the script's own or a page's."""
        context.check_open()
        what = masking.mask(f"{request.method} {urls.shown(request.url)}")
        if request.method in SAFE_METHODS:
            self.obstacle = (
                f"its action led to {what}, which is not sent, since even a link may have an effect"
            )
        else:
            values = {"method": request.method, "url": request.url, "body": _readable(request)}
            self.record("write", "http.request", values)
            self.withheld.append(what)
            if self._made_up is not None:
                return Answer(
                    request.url, 200, headers={"content-type": ["application/json"]}, body=self._made_up
                )
            self.stopped_at = what
        # An exception alone could be caught, and the script would then act on a failure that never was.
        context.worker.interrupt(context.task_id)
        raise Stopped

    def _watched(self, path: str, method: Callable[..., Any]) -> Callable[..., Any]:
        """Returns the method as the dry run offers it: refused, recorded or unchanged."""
        traits = calls()[path].traits
        if self._cannot_go_past(traits):
            return lambda *_, **__: self.refuse(path)

        async def act(*values: Any, **options: Any) -> Any:
            self.record("write", path, _named(method, values, options))
            self._watch.holds_reads |= Does.SET_FIELD not in traits
            return await method(*values, **options)

        async def read(*values: Any, **options: Any) -> Any:
            result = await method(*values, **options)
            asked = {"selector": _named(method, values, options).get("selector")}
            self.record("read", path, asked | {"result": result})
            return result

        def write(*values: Any, **options: Any) -> Any:
            result = None if Does.WRITE_AT_ONCE in traits else method(*values, **options)
            self.record("write", path, _named(method, values, options))
            return result

        if traits & (Does.HAVE_EFFECT | Does.READ_PAGE):
            return act if Does.HAVE_EFFECT in traits else read
        is_shown = traits & _WRITES or (Does.GIVE_VERDICT in traits and not self._compares)
        return write if is_shown else method

    def _cannot_go_past(self, traits: Does) -> bool:
        if self._compares:
            return bool(traits & (Does.NEED_BROWSER | Does.TAKE_ITEM))
        return bool(traits & (Does.NEED_PYTHON | Does.TAKE_ITEM | Does.TAKE_SERVER))

    def refuse(self, path: str) -> NoReturn:
        call = f"g.{camel(path)}"
        traits = calls()[path].traits
        if Does.TAKE_ITEM in traits:
            self.obstacle = f"{call} would take another item from its queue"
        elif self._compares:
            self.needs_browser = call
        else:
            self.obstacle = self.obstacle or f"{call} could have an effect that guida cannot hold back"
        raise UsageError(f"a {'comparison' if self._compares else 'dry run'} stops at {call}")


class _Watched:
    """A namespace of `g` whose calls pass through the dry run."""

    def __init__(self, namespace: object, path: str, watch: Callable[[str, Any], Any]) -> None:
        vars(self).update(vars(namespace))
        self._watch: Callable[[str], Any] = lambda name: watch(path + name, getattr(namespace, name))

    def __getattr__(self, name: str) -> Any:
        return self._watch(name)


class _Http(Http):
    def __init__(self, context: ExecutionContext, scratch: ExecutionContext, dry_run: DryRun) -> None:
        super().__init__(context)
        self._scratch_context = scratch
        self._dry_run = dry_run

    async def _send(self, request: Request, save_to: str | None, timeout: float) -> Response:
        dry_run, method, url = self._dry_run, request.method, request.url
        if method not in SAFE_METHODS:
            check_request(request)
            return Response.of(dry_run.hold_back(self._context, request))
        if save_to:
            return await Http(self._scratch_context)._send(
                request, _relative(self._context, save_to), timeout
            )
        if (key := dumps([method, url, request.headers])) not in dry_run.answers:
            dry_run.answers[key] = await super()._send(request, None, timeout)
        return dry_run.answers[key]


class _Files(Files):
    """A file is copied to the scratch folder when it is first written, and is read from there afterwards."""

    def __init__(self, context: ExecutionContext, scratch: ExecutionContext) -> None:
        super().__init__(context)
        self._scratch_context = scratch

    def read_file(self, path: str, *, encoding: str = "utf-8-sig") -> File:
        return self._holder_of(path).read_file(_relative(self._context, path), encoding=encoding)

    def get_entry(self, path: str) -> Entry | None:
        return self._holder_of(path).get_entry(_relative(self._context, path))

    def write_file(self, path: str, content: str, *, append: bool = False) -> Entry:
        real, own = self._context.path(path), self._scratch_context.path(_relative(self._context, path))
        if append and real.is_file() and not own.exists():
            own.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(real, own)
        return Files(self._scratch_context).write_file(_relative(self._context, path), content, append=append)

    def _holder_of(self, path: str) -> Files:
        return Files(
            self._scratch_context
            if self._scratch_context.path(_relative(self._context, path)).is_file()
            else self._context
        )


class _Dom(Dom):
    def __init__(self, context: ExecutionContext, scratch: ExecutionContext, dry_run: DryRun) -> None:
        super().__init__(context)
        self._scratch_context = scratch
        self._dry_run = dry_run

    async def screenshot(self, path: str, **options: Any) -> SavedFile:
        return await Dom(self._scratch_context).screenshot(_relative(self._context, path), **options)

    async def pdf(self, path: str, **options: Any) -> SavedFile:
        return await Dom(self._scratch_context).pdf(_relative(self._context, path), **options)

    async def download(self, source: str, path: str, **options: Any) -> Download:
        if not (
            names_a_url(source) or await self.extract_attribute(source, "href", frame=options.get("frame"))
        ):
            self._dry_run.refuse("dom.click")
        relative = _relative(self._context, path)
        saved = await Dom(self._scratch_context).download(source, relative, **options)
        with self._scratch_context.path(relative).open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
        self._dry_run.record("write", "dom.download", {"path": path, "sha256": digest})
        return structs.replace(saved, path=path)


def _relative(context: ExecutionContext, path: str) -> str:
    return context.workspace.shown(context.path(path))


def _named(method: Callable[..., Any], values: tuple[Any, ...], options: dict[str, Any]) -> dict[str, Any]:
    arguments = inspect.signature(method).bind(*values, **options).arguments
    return {camel(name): value for name, value in arguments.items()}


def _readable(request: Request) -> Any:
    body, kind = request.body or b"", request.headers.get("Content-Type", "")
    if kind.startswith("multipart/form-data") and (fields := _fields_of(kind, body)):
        return fields
    try:
        return json.loads(text := body.decode(errors="replace"))
    except ValueError:
        return text


def _fields_of(content_type: str, body: bytes) -> dict[str, str | list[str]]:
    """A form's values by name. A file is shown by its name and size."""
    form = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body, policy=HTTP)
    fields: dict[str, list[str]] = {}
    for part in form.iter_parts():
        content, file = cast(bytes, part.get_payload(decode=True) or b""), part.get_filename()
        value = f"{file} ({count(len(content), 'byte')})" if file else content.decode(errors="replace")
        fields.setdefault(str(part.get_param("name", "", "content-disposition")), []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}
