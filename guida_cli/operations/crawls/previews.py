"""A preview is a real crawl of a few pages of each kind, into a store that is then thrown away."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import Struct, structs

from guida_cli.config.crawls import SampledCrawl
from guida_cli.config.queues import PoolConfig, QueuesConfig
from guida_cli.config.schedules import Schedules
from guida_cli.operations.crawls import pass_reports
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.operations.crawls.left_out import LeftOut
from guida_cli.operations.results import results
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.crawls.page_kinds import pattern_of
from guida_cli.rules.text import count
from guida_cli.store.crawls import changes, pages, passes
from guida_cli.store.crawls.pages import State

_MOST_PAGES = 60
_TRIED: tuple[State, ...] = (*pages.OPENED, "queued", "failed", "missing", "moved", "blank")


class UrlKind(Struct, frozen=True):
    pattern: str
    found: int
    """Its URLs that the opened pages link to. The site may have many more."""
    opened: int
    stored: int
    """How many of the opened ones would give records."""
    example: str


class Preview(Struct, frozen=True, rename="camel"):
    kinds: list[UrlKind]
    left_out: list[LeftOut]
    sample: dict[str, Any] | None
    problem: str | None
    notes: list[str]


def sampling(pool: PoolConfig) -> PoolConfig:
    """Without the pool's script, which may do anything."""
    assert pool.crawl
    most = min(pool.crawl.max_pages or _MOST_PAGES, _MOST_PAGES)
    crawl = structs.replace(SampledCrawl(**structs.asdict(pool.crawl)), max_pages=most)
    return structs.replace(pool, crawl=crawl, script="", max_retries=0)


@contextmanager
def scratch_copy(workspace: Workspace, pool: PoolConfig) -> Iterator[Workspace]:
    """It has the workspace's scripts and sessions, an empty store, and no notifiers."""
    with TemporaryDirectory(prefix="guida-preview-") as folder, closing(Workspace(workspace.root)) as scratch:
        scratch.state_dir, scratch.database_url = Path(folder), None
        scratch.config, scratch.schedules = QueuesConfig(pools=(pool,)), Schedules()
        if pool.browser.session_name:
            Path(folder, "sessions").symlink_to(workspace.private_folder("sessions"))
        yield scratch


def of(scratch: Workspace, plan: CrawlPlan) -> Preview:
    queue, found, opened, stored = plan.pool.queue, Counter[str](), Counter[str](), Counter[str]()
    examples: dict[str, str] = {}
    with scratch.db.read() as tx:
        if not (current := passes.current(tx, queue)):
            return Preview([], [], None, "it did not begin", [])
        for state in (*_TRIED, "sample", "cap"):
            for key in pages.keys_in_state(tx, queue, current.id, state):
                examples.setdefault(kind := pattern_of(key), key)
                found[kind] += 1
                opened[kind] += state in _TRIED
                stored[kind] += state == "read" and bool(changes.records_of_page(tx, queue, key))
        report, error = pass_reports.of(current), passes.first_error(tx, queue)
        is_held = not current.finished_at
    kinds = [
        UrlKind("/" + kind.partition("/")[2], number, opened[kind], stored[kind], examples[kind])
        for kind, number in found.most_common()
    ]
    records = [one.data for name in plan.collections for one in results.stream(scratch, name)]
    notes = [*report.alerts, *report.notes, *filter(None, [report.shortfall])]
    notes += [f"{count(report.dead, 'page')} failed. The first: {error}"] * bool(error and not report.problem)
    problem = "it stopped before its end, as it does when it is signed out" if is_held else report.problem
    # The first is the start page, which is seldom like the others.
    sample = records[len(records) // 2] if records else None
    return Preview(
        kinds,
        [one for one in report.not_stored + report.left_out if one.reason != "cap"],
        sample,
        problem,
        notes,
    )
