"""Sends one message to one notifier."""

import asyncio
import re
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from guida_cli import masking
from guida_cli.config.browser import BrowserOptions
from guida_cli.config.notify import NotifierConfig
from guida_cli.engine.alerts.messages import Message
from guida_cli.engine.execution.command import run_program
from guida_cli.errors import GuidaError, UsageError
from guida_cli.formats.jsontext import dumps
from guida_cli.network.client import Client
from guida_cli.network.errors import NavigationError
from guida_cli.network.identity import Identity
from guida_cli.network.messages import Answer, Progress, Request
from guida_cli.network.urls import check_url
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.schedules.jobs import resolved_command, resolved_secret
from guida_cli.rules.times import span

_IGNORED = re.compile(r"OK \((?:not found|rate limited)\)")
"""Healthchecks says so, with the status 200, of a ping that it has not recorded."""


def target_of(name: str, notifier: NotifierConfig | str) -> list[str]:
    """Its URL, or its command. Raises UsageError if it could not work."""
    if isinstance(notifier, str):
        raise UsageError(notifier)
    if notifier.command:
        return resolved_command(notifier.command, f"notify.{name}")
    key = f"notify.{name}.{'url' if notifier.url else 'webhook'}"
    if notifier.url and not find_spec("apprise"):
        raise UsageError(f"{key} needs guida's notify extra: in its checkout, run pip install '.[notify]'")
    return [resolved_secret(notifier.url, key) if notifier.url else web_address(str(notifier.webhook), key)]


def web_address(text: str, key: str, parameters: Mapping[str, Any] | None = None) -> str:
    try:
        return check_url(resolved_secret(text, key, parameters))
    except NavigationError:
        raise UsageError(
            f"schedules.toml: {key}: it is no URL that begins with http:// or https://"
        ) from None


async def send(
    workspace: Workspace, name: str, notifier: NotifierConfig | str, message: Message
) -> str | None:
    """Returns what has gone wrong, with no secret in it."""
    try:
        target = target_of(name, notifier)
        assert isinstance(notifier, NotifierConfig)
        async with asyncio.timeout(notifier.timeout) as deadline:
            if notifier.webhook:
                headers = {"Content-Type": "application/json"}
                return await request(Request("POST", target[0], headers, dumps(message).encode()))
            if notifier.url:
                given = {
                    "url": target[0],
                    "kind": message.kind,
                    "title": message.title,
                    "text": message.text,
                    "parts": message.parts,
                }
                argv = [sys.executable, "-P", "-m", "guida_cli.engine.alerts.apprise_main"]
                failure = await run_program(workspace, argv, given, {}, lambda _: None)
                return failure and masking.mask(failure.partition(": ")[2] or failure)
            env = {
                "GUIDA_ALERT_ID": str(message.id),
                "GUIDA_ALERT_TITLE": message.title,
                "GUIDA_ALERT_TEXT": message.text,
            }
            failure = await run_program(workspace, target, message, env, lambda _: None)
            return failure and masking.mask(failure)
    except TimeoutError:
        assert isinstance(notifier, NotifierConfig) and deadline.expired()
        return f"it did not answer within {span(notifier.timeout)}"
    except GuidaError as error:
        return masking.mask(str(error))


async def request(request: Request) -> str | None:
    """Returns what has gone wrong. It names only the host, since the rest of such a URL is its password."""
    identity, progress = Identity(BrowserOptions()), Progress()
    host = urlsplit(request.url).netloc.rpartition("@")[2]
    try:
        answer = await Client(identity).fetch(
            request, progress, wants_body=_may_be_short, is_script_request=True
        )
    except NavigationError as error:
        return f"{host} cannot be reached: {str(error).rpartition(': ')[2]}"
    finally:
        await identity.close()
    if progress.redirected and request.body:
        return f"{host} redirects, which may drop the message; give the URL that it leads to"
    if ignored := _IGNORED.fullmatch(answer.body.decode(errors="replace").strip()):
        return f'{host} answered "{ignored[0]}"'
    return None if answer.status < 300 else f"{host} answered {answer.status}"


def _may_be_short(head: Answer) -> bool:
    return len(head.header("content-length") or "") <= 2
