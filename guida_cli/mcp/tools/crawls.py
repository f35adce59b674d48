"""Tools for crawls, and for what their passes find. No tool takes a URL: only declared crawls can be started."""

from itertools import islice
from typing import Annotated

from msgspec import Meta

from guida_cli.errors import UsageError
from guida_cli.mcp.replies import Page
from guida_cli.mcp.tool import READS, RUNS, RUNS_AT_A_RISK, Paged, Queue, Tool, WaitSeconds, poll
from guida_cli.operations import launch
from guida_cli.operations.crawls import passes
from guida_cli.operations.crawls.changes import Change, LastPass
from guida_cli.operations.crawls.pass_reports import PassReport
from guida_cli.operations.work import queues
from guida_cli.operations.workspace import Workspace
from guida_cli.store.crawls.changes import Kind


class StartCrawl(Tool, frozen=True):
    """Go on with a declared crawl's pass, or begin a new one, in a background process. get_pass tells how it went."""

    effect = RUNS
    name: Annotated[str, Meta(description='The queue of a pool that has a "crawl".')]

    def run(self, workspace: Workspace) -> launch.PoolsLaunched:
        return launch.crawl(workspace, self.name)


class AcceptPass(Tool, frozen=True):
    """Let a crawl's suspect pass replace the records, as after a real redesign. get_pass shows what it withheld."""

    effect = RUNS_AT_A_RISK
    name: Annotated[str, Meta(description='The queue of a pool that has a "crawl".')]

    def run(self, workspace: Workspace) -> launch.PoolsLaunched:
        return launch.crawl(workspace, self.name, accept=True)


class GetPass(Tool, frozen=True):
    """A queue's latest pass: its pages, its changes, and what it left out. With `waitSeconds`, once it has finished."""

    effect = READS
    queue: Queue
    wait_seconds: WaitSeconds = 0

    def run(self, workspace: Workspace) -> PassReport:
        queues.known(workspace, self.queue)
        report = poll(
            lambda: passes.latest_report(workspace, self.queue),
            lambda found: not found or bool(found.finished_at),
            self.wait_seconds,
        )
        if not report:
            raise UsageError(f'"{self.queue}" has had no pass; start_crawl begins one')
        return report


class ListChanges(Paged, frozen=True):
    """The records of a collection that the last pass found new, changed or gone. get_pass tells if it was complete."""

    collection: str
    kind: Kind

    def run(self, workspace: Workspace) -> Page[Change]:
        last = LastPass(workspace, self.collection)
        return self.page(lambda limit, offset: list(islice(last.stream(self.kind), offset, offset + limit)))
