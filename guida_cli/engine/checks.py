"""Finding what is wrong with a workspace or a machine, before any item pays for it."""

import asyncio
import shutil
import subprocess
from collections.abc import Callable
from contextlib import chdir

from msgspec import Struct

from guida_cli.browser.chromium import Chromium
from guida_cli.browser.locate import find_browser
from guida_cli.errors import GuidaError, UsageError
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import count
from guida_cli.scripting import hosts, node, printing

_LOW_DISK_BYTES = 200 * 1024 * 1024


class Finding(Struct, frozen=True):
    check: str
    ok: bool
    detail: str


def problems(workspace: Workspace) -> list[str]:
    try:
        scripts = [pool.script for pool in workspace.declared_pools()]
    except UsageError as error:
        return [str(error)]
    found = []
    with printing.captured(), chdir(workspace.root):
        for script in dict.fromkeys(scripts):
            try:
                hosts.load(workspace.root, script)
            except UsageError as error:
                found.append(str(error))
    return found


def examine(workspace: Workspace) -> list[Finding]:
    checks: dict[str, Callable[[], str]] = {
        "workspace": lambda: _workspace(workspace),
        "store": lambda: _store(workspace),
        "browser": lambda: asyncio.run(_browser()),
        "javascript": _node,
    }
    findings = []
    for name, check in checks.items():
        try:
            findings.append(Finding(name, True, check()))
        except GuidaError as error:
            findings.append(Finding(name, False, str(error)))
    return findings


def _workspace(workspace: Workspace) -> str:
    if not workspace.has_config:
        return f"none in {workspace.root}; `guida init` starts one"
    if found := problems(workspace):
        raise UsageError("; ".join(found))
    return f"{workspace.root}, with {count(len(workspace.config.pools), 'pool')}"


def _store(workspace: Workspace) -> str:
    if not (workspace.has_config or workspace.state_dir.exists()):
        return "none yet"
    if damage := workspace.db.verify():
        raise UsageError(f"{workspace.db.path} is damaged ({damage[0]}); restore it from a backup")
    with workspace.db.write():
        free = shutil.disk_usage(workspace.state_dir).free
    if free < _LOW_DISK_BYTES:
        raise UsageError(
            f"only {free >> 20} MB are free beside {workspace.db.path}; make room, or `guida prune`"
        )
    return f"{workspace.shown(workspace.db.path)} is sound, with {free / 1e9:.1f} GB free"


async def _browser() -> str:
    chromium = Chromium()
    try:
        return f"{find_browser()}, version {await chromium.version()}"
    finally:
        await chromium.close()


def _node() -> str:
    asked = subprocess.run([node.command()[0], "--version"], capture_output=True, text=True)
    if asked.returncode:
        raise UsageError(f"Playwright's Node does not start: {asked.stderr.strip()}")
    return f"Node {asked.stdout.strip()}"
