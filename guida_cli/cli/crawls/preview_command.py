"""`guida crawl --preview`."""

from guida_cli.cli import output
from guida_cli.cli.work import running
from guida_cli.engine.engine import Engine
from guida_cli.formats.jsontext import dumps
from guida_cli.operations.crawls import left_out, previews
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.operations.crawls.previews import Preview
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import count

_LINES_SHOWN = 20


def run(workspace: Workspace, plan: CrawlPlan, *, headed: bool, grace: float, json: bool) -> None:
    pool = previews.sampling(plan.pool)

    async def work(engine: Engine) -> None:
        await engine.pools.start([pool], drain=True)
        await running.watch_pools(engine)

    with previews.scratch_copy(workspace, pool) as scratch:
        process = running.new_process(scratch, headed=headed, grace=grace)
        process.run(work)
        preview = previews.of(scratch, CrawlPlan(pool))
    if json:
        output.as_json(preview, process.pool_error)
    elif not process.pool_error:
        _show(preview)
    process.exit(bool(preview.problem))


def _show(preview: Preview) -> None:
    output.say(
        f"Opened {count(sum(kind.opened for kind in preview.kinds), 'page')}. Nothing was stored.", "bold"
    )
    output.table(
        ["Kind of URL", "Links found", "Opened", "With records", "Example"],
        [
            (one.pattern, f"{one.found:,}", str(one.opened), str(one.stored), one.example)
            for one in preview.kinds
        ],
    )
    for line in left_out.in_words(preview.left_out):
        output.say(line)
    for line in preview.notes:
        output.say(line)
    if preview.problem:
        output.say(f"The crawl would find nothing: {preview.problem}", "red")
    if preview.sample:
        output.say("A sample record:", "bold")
    for name, value in (preview.sample or {}).items():
        first, *rest = (value if isinstance(value, str) else dumps(value)).splitlines() or [""]
        output.say(f"  {name}: {first:.200}")
        for line in rest[:_LINES_SHOWN] + ["…"] * (len(rest) > _LINES_SHOWN):
            output.say(f"    {line:.200}")
