"""Running a crawl's pass, and writing its results out."""

import shlex
from pathlib import Path

from msgspec import structs

from guida_cli.cli import output
from guida_cli.cli.results.exporting import Destination
from guida_cli.cli.work import running
from guida_cli.engine.engine import Engine
from guida_cli.errors import GuidaError, UsageError
from guida_cli.operations import background
from guida_cli.operations.crawls import passes
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.operations.crawls.pass_reports import PassReport
from guida_cli.operations.crawls.passes import CrawlStart
from guida_cli.operations.work.summary import Summary
from guida_cli.operations.workspace import Workspace

_ONE_COLLECTION = "-o needs a crawl that stores one collection; for others, use `guida store export`"


def destination_for(plan: CrawlPlan, name: str | None, format: str | None) -> Destination | None:
    """Raises UsageError now, and not after the crawl, if the results could not go there."""
    if name is None and format is None:
        return None
    is_markdown = not any(one.config.fields for one in plan.extractions)
    is_bare = name not in (None, "-") and not Path(str(name)).suffix and not Path(str(name)).is_char_device()
    destination = Destination(
        name, format or ("markdown" if is_bare and is_markdown and plan.extractions else None)
    )
    if len(plan.collections) > 1:
        raise UsageError(_ONE_COLLECTION)
    if destination.format == "markdown" and not is_markdown:
        raise UsageError(
            f"{name} would be a folder of Markdown, but the crawl stores fields; name a file such as out.csv"
        )
    if destination.format != "markdown" and any(one.links == "local" for one in plan.config.extract):
        output.note("Links are local only in a folder of Markdown, so these stay absolute.", "yellow")
    destination.check()
    return destination


def run(
    workspace: Workspace,
    plan: CrawlPlan,
    destination: Destination | None,
    start: CrawlStart,
    *,
    headed: bool,
    detach: bool,
    grace: float,
    json: bool,
) -> None:
    caller, queue = background.caller(), plan.pool.queue
    if detach and not caller:
        detached = running.go_to_background(workspace)
        words = f"Crawling {queue} in process {detached.pid}, which logs to {detached.log}."
        output.result({"queues": [queue], "pid": detached.pid, "log": str(detached.log)}, words, json=json)
        return
    process = running.new_process(workspace, headed=headed, grace=grace)

    async def work(engine: Engine) -> Summary:
        current, is_new = await engine.pools.go_on_or_begin(plan.pool, start)
        doing = "Accepting" if start.accept else "Beginning" if is_new else "Going on with"
        output.note(f"{doing} pass {current.number} of {queue}{_pace(plan)}")
        await engine.pools.start([plan.pool], drain=True)
        if caller:
            caller.release(background.Ready())
        return await running.watch_pools(engine)

    summary = process.run(work)
    report = passes.latest_report(workspace, queue)
    if report and not summary.passes:
        # The clock was set back meanwhile, so the summary took the pass for an earlier one.
        summary = structs.replace(summary, passes=[report])
    to_stdout = bool(destination and not destination.name)
    if not json and (summary.done or summary.dead or not process.pool_error):
        running.show_summary(summary, output.stderr() if to_stdout else None)
    exported = _export(workspace, plan, destination, report) if destination else None
    if json and not to_stdout:
        output.as_json(_Printed(**structs.asdict(summary), exported=exported), process.pool_error)
    elif destination and destination.name and exported is not None:
        output.say(destination.in_words(exported))
    if report and report.records and not (json or report.withheld):
        _advise(plan, report, is_exported=bool(destination))
    # An earlier run of the same pass may have made the dead letters.
    process.exit(summary.exit_code or bool(report and report.dead))


class _Printed(Summary, frozen=True, omit_defaults=True):
    exported: int | None = None


def _export(
    workspace: Workspace, plan: CrawlPlan, destination: Destination, report: PassReport | None
) -> int | None:
    """An earlier export stays, unless this pass has ended with something to show, and is trusted."""
    if not (report and report.finished_at) or report.problem or report.withheld:
        output.note(f"Nothing was written to {destination.name or 'standard output'}.", "yellow")
        return None
    if len(stored := plan.collections or report.collections) != 1:
        raise UsageError(f"the script stored {' and '.join(stored) or 'nothing'}. {_ONE_COLLECTION}")
    [collection] = stored
    try:
        return destination.write(workspace, collection, extracts=plan.config.extract)
    except GuidaError as error:
        raise type(error)(
            f"{error} The results are kept: `guida store export {shlex.quote(collection)}`"
        ) from None


def _pace(plan: CrawlPlan) -> str:
    most = plan.pool.per_minute * plan.pool.concurrency
    return f", at up to {most:,g} pages a minute (see --throttle)." if most else "."


def _advise(plan: CrawlPlan, report: PassReport, *, is_exported: bool) -> None:
    for name in map(shlex.quote, report.collections):
        if report.number > 1 and (report.new or report.changed or report.gone):
            output.note(f"To see what has changed: guida store changes {name}")
        if not is_exported:
            output.note(f"To write the results out: guida store export {name} -o results.csv")
