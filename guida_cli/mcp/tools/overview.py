"""Tools for what has happened: alerts, one record's story, and reports. Also those that try things out."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, convert

from guida_cli.mcp.replies import Page
from guida_cli.mcp.tool import READS, RUNS, Paged, Tool
from guida_cli.operations import launch
from guida_cli.operations.alerts import notifying
from guida_cli.operations.reports import reports, stories
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.dispatch.profiles import Forecast

_SECONDS = 50
_DRY_RUNS = {"pool": ["workers", "run-one"], "batch": ["batch", "run"], "dispatcher": ["dispatch", "start"]}


class DryRunReply(Struct, frozen=True):
    runs: list[Any]
    total: int | None = None


class Sent(Struct, frozen=True):
    notifiers: list[Any]


class ListAlerts(Paged, frozen=True):
    """What has gone wrong, the newest first, each with its cause and the commands that would mend it."""

    def run(self, workspace: Workspace) -> Page[notifying.ListedAlert]:
        return self.page(lambda limit, offset: notifying.latest(workspace, limit, offset))


class FindRecord(Paged, frozen=True):
    """What has happened to one key, oldest first: in queues, the ledger, results, batches and dispatches."""

    key: Annotated[str, Meta(description="The whole key, such as an order's number or a URL.")]

    def run(self, workspace: Workspace) -> Page[stories.StoryEvent]:
        return self.page_of_all(stories.of(workspace, self.key).events)


class GetReport(Paged, frozen=True):
    """The last run beside those before it: counts, durations, pace, causes of failure, changes, and what to do."""

    effect = READS
    name: Annotated[str | None, Meta(description="A task, a dispatcher or a queue. By default, all.")] = None

    def run(self, workspace: Workspace) -> Page[reports.Report]:
        return self.page_of_all(reports.of(workspace, self.name))


class DryRun(Tool, frozen=True):
    """What a pool's next item, or the first records of a batch or a dispatcher, would write and send.

    Their scripts run, and fetch pages. What they write or send is held back, and the first request that is
    held back stops a script, unless `answer` is given.
    """

    effect = RUNS
    kind: Literal["pool", "batch", "dispatcher"]
    name: str
    records: Annotated[int, Meta(ge=1, le=20, description="How many to try.")] = 3
    answer: Annotated[
        str | None,
        Meta(description="JSON text: the body of a made-up 200 for each request that is held back."),
    ] = None

    def run(self, workspace: Workspace) -> DryRunReply:
        options = ["--dry-run", *[f"--limit={self.records}"] * (self.kind != "pool")]
        options += [] if self.answer is None else [f"--answer={self.answer}"]
        return convert(
            launch.answer_of(workspace, [*_DRY_RUNS[self.kind], *options], self.name, _SECONDS), DryRunReply
        )


class PreviewDispatch(Tool, frozen=True):
    """Forecast a dispatch's pace and duration. The producer runs, and no child does."""

    effect = RUNS
    name: str

    def run(self, workspace: Workspace) -> Forecast:
        return launch.forecast(workspace, self.name, _SECONDS)


class TestNotifiers(Tool, frozen=True):
    """Send a test message to each declared notifier, or to one."""

    effect = RUNS
    name: str | None = None

    def run(self, workspace: Workspace) -> Sent:
        return Sent(launch.answer_of(workspace, ["notify", "test"], self.name, _SECONDS))
