"""An attempt at an item under `render: "auto"`, and the checks that compare a kind of page with Chromium's answer."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from hashlib import blake2b

from msgspec import json, structs

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import Worker, url_in
from guida_cli.engine.pools import item_attempt
from guida_cli.engine.rendering.learner import Learner, Watched
from guida_cli.engine.rendering.steps import Answers, Open, Step, replay
from guida_cli.engine.rendering.tab import AutoRun, AutoTab, EarlierRuns
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.errors import GuidaError
from guida_cli.formats.jsontext import loads
from guida_cli.pages.errors import BrowserLost, BrowserUnavailable
from guida_cli.pages.light.process import find_program
from guida_cli.pages.plain.tab import Fetched
from guida_cli.rules.crawls.page_kinds import Way
from guida_cli.scripting.api.nav import send_within
from guida_cli.store.crawls import rendering
from guida_cli.store.results import key_locks
from guida_cli.store.results.results import Put
from guida_cli.store.work.checkouts import Checkout
from guida_cli.store.work.enqueue import Add

_NOT_REDOABLE = "the script makes a write that could not be redone"
_REPLAY_SECONDS = 60


class AutoAttempts:
    """One for a pool."""

    def __init__(self, runtime: Runtime, config: PoolConfig) -> None:
        self._runtime, self._config = runtime, config
        has_light = False
        with suppress(BrowserUnavailable):
            has_light = bool(find_program())
        script = runtime.workspace.path(config.script).read_bytes() if config.script else b""
        rules = json.encode([script, config.crawl, config.browser.without_credentials(), has_light])
        self.learner = Learner(
            runtime, config.queue, blake2b(rules, digest_size=8).hexdigest(), has_light=has_light
        )
        self.has_trusted = False
        """Since the last closing checks."""

    async def run(self, worker: Worker, checkout: Checkout) -> Outcome:
        tab, earlier = _tab_of(worker), EarlierRuns()
        tab.cut_off = partial(worker.interrupt, checkout.token)
        while True:
            run = tab.run = AutoRun(earlier)
            try:
                outcome = await item_attempt.run(worker, checkout, self._config)
                if self._must_run_again(run, outcome, checkout):
                    await self._runtime.committer.write(partial(key_locks.leave_all, task_id=checkout.token))
                    continue
                if run.check and run.watched and not outcome.waits_for_host:
                    await self._check(worker, run, run.watched, outcome, checkout)
            finally:
                tab.run = AutoRun()
                if run.check and run.watched:
                    self.learner.end_check(run.watched, run.check)
            return self._noted(run, outcome, checkout)

    async def close_checks(self, workers: Sequence[Worker]) -> None:
        """For a queue at rest. The site may have changed since a kind's last check, so its last page gets one."""
        self.has_trusted, unchecked = False, self.learner.unchecked
        redone = self.learner.redone

        async def check_with(worker: Worker) -> None:
            while unchecked and not self._runtime.lifecycle.is_stopping:
                watched = unchecked.pop()
                steps, watched.latest, covered = watched.latest or (), None, watched.unchecked
                home = steps[0].url if steps and isinstance(steps[0], Open) else None
                try:
                    truth = await self._replay(worker, "browser", steps, home)
                    await self._compare(worker, watched, steps, truth, home)
                    watched.unchecked = max(watched.unchecked - covered, 0)
                except (GuidaError, TimeoutError) as error:
                    self._runtime.reporter.warn(
                        f"{self._config.queue}: the last pages of {watched.label} stay unchecked: "
                        f"{str(error) or 'the check took too long'}"
                    )

        await asyncio.gather(*map(check_with, workers))
        if redone == self.learner.redone and not (self.learner.report.unchecked or self.has_trusted):
            close = partial(rendering.close, queue=self._config.queue, process_id=self._runtime.lease.id)
            await self._runtime.committer.write(close)

    def _must_run_again(self, run: AutoRun, outcome: Outcome, checkout: Checkout) -> bool:
        """A run on trust has had no effect. It stands only if it is a success that could be redone."""
        is_called_off = outcome.task.status == "cancelled" or bool(
            outcome.failure and outcome.failure.status == "interrupted" and outcome.failure.blame == "nobody"
        )
        if run.was_cut_off and not self._runtime.lifecycle.is_stopping:
            return True
        if is_called_off or not (run.has_moved or run.is_on_trust):
            return False
        if run.has_moved or (run.watched and run.watched.kind.render != run.way):
            return True
        if outcome.waits_for_host or outcome.is_rerun:
            return False
        if outcome.task.status != "succeeded" or outcome.failed_after_commit:
            run.earlier.is_check = True
        elif not _can_be_redone(outcome, checkout):
            run.earlier.needs_browser = _NOT_REDOABLE
        else:
            return False
        return True

    def _noted(self, run: AutoRun, outcome: Outcome, checkout: Checkout) -> Outcome:
        if not (run.way and isinstance(first := run.steps[0], Open)) or outcome.waits_for_host:
            return outcome
        self.learner.note_page(first.url, run.way, run.why, needed_it=run.way == "browser" and not run.check)
        if not (run.is_on_trust and run.watched and outcome.task.status == "succeeded"):
            return outcome
        run.watched.latest, self.has_trusted, writes = run.steps, True, outcome.writes
        run.watched.unchecked += 1
        trusted = rendering.Trusted(
            checkout.queue,
            run.watched.kind.key,
            run.way,
            checkout.id,
            checkout.token,
            self._runtime.lease.id,
            writes.visit.key if writes.visit else None,
            [(one.collection, one.key) for one in writes.writes if isinstance(one, Put)],
            self.learner.on_redone,
        )
        return structs.replace(outcome, writes=structs.replace(writes, writes=[*writes.writes, trusted]))

    async def _check(
        self, worker: Worker, run: AutoRun, watched: Watched, outcome: Outcome, checkout: Checkout
    ) -> None:
        """The item has run in Chromium. Its reads are now tried the cheaper way."""
        if self._runtime.lifecycle.is_stopping or watched.kind.render == "browser":
            return
        why = run.needs_browser or (None if _can_be_redone(outcome, checkout) else _NOT_REDOABLE)
        is_whole = not any(isinstance(one, asyncio.CancelledError | BrowserLost) for one in run.trial.answers)
        has_opened = not isinstance(run.trial.answers[0], Exception)
        if not why and is_whole and has_opened:
            first_page = run.earlier.first_page
            with suppress(GuidaError, TimeoutError):
                home = url_in(loads(checkout.data))
                await self._compare(
                    worker, watched, run.steps, run.trial, home, first_page[1] if first_page else None
                )
                # Those that were taken on trust while it ran came after it.
                watched.unchecked = min(watched.unchecked, watched.trusted)
                watched.latest = watched.latest if watched.unchecked else None
                return
        await self.learner.could_not_tell(
            watched, why or f"the pages of {watched.label} could not be compared"
        )

    async def _compare(
        self,
        worker: Worker,
        watched: Watched,
        steps: Sequence[Step],
        truth: Answers,
        home: str | None,
        first_page: Fetched | None = None,
    ) -> None:
        """Moves the kind up until its way gives Chromium's answers."""
        learner, kind = self.learner, watched.kind
        while (way := kind.render) == "http" or (way == "light" and learner.has_light):
            try:
                trial = await self._replay(worker, way, steps, home, first_page)
                differs = trial.differs_from(truth, steps)
            except (BrowserUnavailable, BrowserLost) as error:
                if way == "http":
                    raise
                if isinstance(error, BrowserUnavailable):
                    learner.has_light = False
                    return None
                differs = "the page"
            if kind.render != way:
                continue
            if not differs:
                return await learner.agreed(watched, steps, trial)
            if way == "http":
                await learner.move_up(
                    watched, "light", f"on {watched.label}, a plain fetch differs in {differs}"
                )
            else:
                await learner.move_up(
                    watched, "browser", f"on {watched.label}, Lightpanda differs in {differs}"
                )
        return None

    async def _replay(
        self,
        worker: Worker,
        way: Way,
        steps: Sequence[Step],
        home: str | None,
        first_page: Fetched | None = None,
    ) -> Answers:
        tab, requests, is_stuck = _tab_of(worker), worker.new_requests(), True
        tab.home, requests.slot = home, None
        try:
            async with asyncio.timeout(_REPLAY_SECONDS):
                trial = await replay(steps, tab.switch_to(way), partial(send_within, requests), first_page)
            is_stuck = False
            return trial
        finally:
            requests.close(succeeded=True)
            await tab.finish(discard=is_stuck)


def _tab_of(worker: Worker) -> AutoTab:
    assert isinstance(worker.tab, AutoTab)
    return worker.tab


def _can_be_redone(outcome: Outcome, checkout: Checkout) -> bool:
    """Whether its writes could all be taken back or made twice. A queue would keep the first item of a key."""
    return not (outcome.guard or checkout.run_id) and all(
        isinstance(write, Put)
        or (
            isinstance(write, Add)
            and not write.options.again
            and all(entry.key and not entry.ledger_id and _is_a_link(entry.data) for entry in write.entries)
        )
        for write in outcome.writes.writes
    )


def _is_a_link(text: str) -> bool:
    data = loads(text)
    return bool(url_in(data)) and (isinstance(data, str) or data.keys() <= {"url", "depth"})
