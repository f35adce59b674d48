"""A crawl's built-in script. It visits the page, and then hands over to the pool's own script, if there is one."""

import asyncio
from functools import partial

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.crawls.judge import LinkJudge
from guida_cli.engine.crawls.visit import visit
from guida_cli.errors import GuidaError
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.rules.work import transitions
from guida_cli.scripting import suspend
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import ScriptError, Source, describe
from guida_cli.scripting.runner import OnEnd, Script, ScriptResult, ScriptRunner


class CrawlScript:
    def __init__(self, pool: PoolConfig, source: Source, own: Script | None) -> None:
        self.source = own.source if own else source
        self._judge = LinkJudge(CrawlPlan(pool))
        self._own = own

    def new_runner(self) -> "CrawlRunner":
        return CrawlRunner(self._judge, self.source, self._own.new_runner() if self._own else None)


class CrawlRunner:
    def __init__(self, judge: LinkJudge, source: Source, own: ScriptRunner | None) -> None:
        self._judge = judge
        self._source = source
        self._own = own
        self._visiting: asyncio.Task[None] | None = None

    @property
    def starting(self) -> bool:
        return bool(self._own and self._own.starting)

    def run(self, context: ExecutionContext, on_end: OnEnd) -> None:
        self._visiting = asyncio.Task(self._visit(context, partial(_end, context, on_end)))

    def abandon(self) -> None:
        if self._visiting and not self._visiting.done():
            self._visiting.cancel()
        elif self._own:
            self._own.abandon()

    def close(self) -> None:
        if self._visiting:
            self._visiting.cancel()
        if self._own:
            self._own.close()

    async def _visit(self, context: ExecutionContext, on_end: OnEnd) -> None:
        try:
            is_open = await suspend.call(partial(suspend.await_, visit(self._judge, context)))
        except GuidaError as error:
            return on_end(ScriptResult(error=ScriptError(str(error), exception=error)))
        except BaseException as error:
            return on_end(ScriptResult(error=describe(error, self._source)))
        if self._own and is_open and not context.closed:
            # Where the script goes is the script's own choice.
            context.tab().client.gate = None
            return self._own.run(context, on_end)
        return on_end(ScriptResult())


def _end(context: ExecutionContext, on_end: OnEnd, result: ScriptResult) -> None:
    """A page is done unless a script has failed, or has given another verdict."""
    if context.item and not (result.error or context.item.transition or context.unfinished):
        context.item.transition = transitions.COMMITTED
    if context.item and context.item.visit:
        context.item.visit.keeps_state = bool((guard := context.guard()) and guard.expected)
    on_end(result)
