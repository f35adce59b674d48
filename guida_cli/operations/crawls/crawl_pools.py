"""The pool of a crawl that the command line describes or names, and declaring it in `queues.json`."""

import fcntl
import json
import re
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

from msgspec import Struct, structs, to_builtins

from guida_cli.config.browser import BrowserOptions
from guida_cli.config.crawls import listed
from guida_cli.config.queues import FILE_NAME, PoolConfig
from guida_cli.config.validation import convert
from guida_cli.errors import UsageError
from guida_cli.operations.crawls import passes
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.operations.crawls.passes import CrawlStart
from guida_cli.operations.results import results
from guida_cli.operations.workspace import Workspace
from guida_cli.store.crawls import pages
from guida_cli.store.crawls import passes as stored_passes

Table = dict[str, Any]
"""Some of a pool's keys, as queues.json spells them."""

_CONCURRENCY = 4
_OPTIONS = {"start": "the start URL", "fields": "--field", "collection": "--save"}


class Asked(Struct, frozen=True):
    plan: CrawlPlan
    start: CrawlStart


def asked_for(workspace: Workspace, start: Sequence[str], settings: Table, name: str | None) -> Asked:
    """`start` is URLs, or the name of a declared crawl. Raises UsageError for anything that could not work."""
    is_declared = any(pool.queue == start[0] for pool in workspace.config.pools)
    if len(start) > 1 or (not is_declared and re.search(r"[./:]", start[0])):
        plan = _plan_of_urls(start, settings, name or "crawl")
        if name:
            return Asked(plan, CrawlStart())
        subject = _subject_of(plan)
        name = _name_for(workspace, plan, subject, table_for(start, settings, "")["crawl"])
        return Asked(_plan_of_urls(start, settings, name), CrawlStart(is_saved=False, subject=subject))
    declared = passes.declared_crawl(workspace, start[0])
    saved_rules = CrawlPlan(declared).rules
    crawl = {re.sub("(?=[A-Z])", "_", key).lower(): value for key, value in settings.get("crawl", {}).items()}
    if name or "extract" in crawl:
        raise UsageError(
            f'"{declared.queue}" is declared already; to change what it stores, edit {FILE_NAME}'
        )
    assert declared.crawl
    crawl["exclude"] = (*listed(declared.crawl.exclude), *crawl.get("exclude", ()))
    browser = settings.get("browser", {})
    headers = declared.browser.headers | browser.get("headers", {})
    parts = {
        "browser": convert(
            to_builtins(declared.browser) | browser | {"headers": headers}, BrowserOptions, "the options"
        ),
        "crawl": structs.replace(declared.crawl, **crawl),
    }
    plan = CrawlPlan(structs.replace(declared, **settings | parts), _OPTIONS)
    return Asked(plan, CrawlStart(is_saved=plan.rules == saved_rules))


def table_for(start: Sequence[str], settings: Table, name: str) -> Table:
    crawl = {"start": list(start), **settings.get("crawl", {})}
    return {"queue": name, "concurrency": _CONCURRENCY, **settings, "crawl": crawl}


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


def _plan_of_urls(start: Sequence[str], settings: Table, name: str) -> CrawlPlan:
    return CrawlPlan(convert(table_for(start, settings, name), PoolConfig, "the options"), _OPTIONS)


def _subject_of(plan: CrawlPlan) -> str:
    """Two commands are one crawl if they start at the same URLs, and their records are of the same things."""
    things = [
        (one.config.match, one.config.each, one.config.key) for one in plan.extractions if one.config.fields
    ]
    return _hash([sorted(one.key for one in plan.starts), things], 8)


def _name_for(workspace: Workspace, plan: CrawlPlan, subject: str, crawl: Table) -> str:
    """After its first URL. If another crawl has that name, it gets a suffix."""
    address = crawl["start"][0].partition("://")[2]
    slug = re.sub(r"[^a-z0-9]+", "-", address.lower()).strip("-")
    is_plain = len(plan.starts) == 1 and len(slug) <= 60 and not plan.extractions[0].config.fields
    with_suffix = f"{slug[:60]}-{subject[:6]}"
    if not (workspace.state_dir.is_dir() or workspace.database_url):
        return slug if is_plain else with_suffix
    declared = {pool.queue for pool in workspace.config.pools}
    with workspace.db.read() as tx:
        if known := stored_passes.queue_of_subject(tx, subject):
            return known
        # Before format 3, a name came from all the options.
        for name in (f"{slug[:60]}-{_hash(crawl, 3)}", *[slug] * is_plain):
            has_started_here = pages.remembered(tx, name, plan.starts[0].key).memory
            if has_started_here and not (name in declared or stored_passes.has_subject(tx, name)):
                return name
        return slug if is_plain and not (slug in declared or stored_passes.current(tx, slug)) else with_suffix


def _hash(value: object, size: int) -> str:
    return blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=size).hexdigest()
