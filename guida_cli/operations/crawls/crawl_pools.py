"""The pool of a crawl that the command line describes or names, and declaring it in `queues.json`."""

import fcntl
import json
import re
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

from msgspec import structs

from guida_cli.config.crawls import listed
from guida_cli.config.queues import FILE_NAME, PoolConfig
from guida_cli.config.validation import convert
from guida_cli.errors import UsageError
from guida_cli.operations.crawls import passes
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.operations.results import results
from guida_cli.operations.workspace import Workspace

Table = dict[str, Any]
"""Some of a pool's keys, as queues.json spells them."""

_CONCURRENCY = 4
_OPTIONS = {"start": "the start URL", "fields": "--field", "collection": "--save"}


def plan_for(workspace: Workspace, start: Sequence[str], settings: Table, name: str | None) -> CrawlPlan:
    """`start` is URLs, or the name of a declared crawl. Raises UsageError for anything that could not work."""
    is_declared = any(pool.queue == start[0] for pool in workspace.config.pools)
    if len(start) > 1 or (not is_declared and re.search(r"[./:]", start[0])):
        return CrawlPlan(convert(table_for(start, settings, name), PoolConfig, "the options"), _OPTIONS)
    declared = passes.declared_crawl(workspace, start[0])
    CrawlPlan(declared)
    crawl = {re.sub("(?=[A-Z])", "_", key).lower(): value for key, value in settings.get("crawl", {}).items()}
    if name or "extract" in crawl:
        raise UsageError(
            f'"{declared.queue}" is declared already; to change what it stores, edit {FILE_NAME}'
        )
    assert declared.crawl
    crawl["exclude"] = (*listed(declared.crawl.exclude), *crawl.get("exclude", ()))
    parts = {
        "browser": structs.replace(declared.browser, **settings.get("browser", {})),
        "crawl": structs.replace(declared.crawl, **crawl),
    }
    return CrawlPlan(structs.replace(declared, **settings | parts), _OPTIONS)


def table_for(start: Sequence[str], settings: Table, name: str | None) -> Table:
    crawl = {"start": list(start), **settings.get("crawl", {})}
    return {"queue": name or _name_for(crawl), "concurrency": _CONCURRENCY, **settings, "crawl": crawl}


def declare(workspace: Workspace, table: Table) -> None:
    """Adds a pool. One that is there already, just so, is no error: the same command may be run again."""
    path, pool = workspace.root / FILE_NAME, convert(table, PoolConfig, "the options")
    with (workspace.private_folder() / "declaring.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        workspace.forget_config()
        if pool in workspace.config.pools:
            return
        if any(other.queue == pool.queue for other in workspace.config.pools):
            raise UsageError(
                f'{FILE_NAME} has another pool "{pool.queue}"; edit it there, or choose another name'
            )
        config = json.loads(path.read_bytes()) if path.exists() else {}
        config["pools"] = [*config.get("pools", []), table]
        results.to_file(
            path, lambda out: out.write(f"{json.dumps(config, indent=2, ensure_ascii=False)}\n".encode())
        )
        workspace.forget_config()


def _name_for(crawl: Table) -> str:
    """The same for the same command. Crawls that would store different things get different names."""
    address = crawl["start"][0].partition("://")[2].rpartition("@")[2]
    name = re.sub(r"[^a-z0-9]+", "-", address.lower()).strip("-")
    if len(crawl) == len(crawl["start"]) == 1 and len(name) <= 60 and re.fullmatch(r"[a-z0-9.:/-]+", address):
        return name
    return f"{name[:60]}-{blake2b(json.dumps(crawl, sort_keys=True).encode(), digest_size=3).hexdigest()}"
