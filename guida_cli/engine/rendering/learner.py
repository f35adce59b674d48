"""What one pool knows of its kinds of page: which way each goes, and when it is time to check."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial

from guida_cli.engine.rendering.steps import Answers, Read, Step
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.pages.plain.fingerprint import Fingerprint
from guida_cli.rules.crawls import page_kinds as rules
from guida_cli.rules.crawls.page_kinds import PageKind, Reason, Rendering, Way
from guida_cli.store.crawls import rendering
from guida_cli.store.transaction import Tx

NO_LIGHTPANDA = ", and Lightpanda is not available"

_LONGEST_WAIT = 10.0
_KINDS_KEPT = 20_000
_MOST_MARKUP = 20_000
_STRAIGHT_AFTER, _FETCHED_EVERY = 3, 20
_MOST_REASONS = 50


@dataclass(eq=False)
class Watched:
    """A kind, and what this process has seen of it."""

    kind: PageKind
    site: PageKind
    """Stands for all pages of the host that have these scripts."""
    label: str
    checking: set[asyncio.Event] = field(default_factory=set)
    samples: int = 0
    trusted: int = 0
    """Since the last check began."""
    unchecked: int = 0
    """Those of them that are done, and that no good check has followed."""
    misses: int = 0
    """Checks in a row that could not tell."""
    latest: Sequence[Step] | None = None
    """The steps of the latest item that was taken on trust, unless a check has come since."""


class Learner:
    def __init__(self, runtime: Runtime, queue: str, rules_hash: str, *, has_light: bool) -> None:
        self.has_light = has_light
        self.redone = 0
        self._runtime, self._queue, self._rules = runtime, queue, rules_hash
        self._kinds: dict[str, PageKind] = {}
        self._watched: dict[str, Watched] = {}
        self._in_the_browser = Counter[str]()
        """By URL pattern, the items in a row that needed it."""
        self._why_in_the_browser: dict[str, str] = {}
        self._owed: set[str] = set()
        """The kinds that an earlier run has left unchecked."""
        self._pages = Counter[tuple[Way, str]]()

    def recall(self, tx: Tx) -> None:
        """Call it before the pool takes an item."""
        self._kinds = {kind.key: kind for kind in rendering.known_kinds(tx, self._queue, self._rules)}
        self._owed = rendering.take_over(tx, self._queue, self._runtime.lease.id)

    @property
    def report(self) -> Rendering:
        reasons = (Reason(way, pages, why) for (way, why), pages in self._pages.items())
        return Rendering.of(reasons, self.redone, sum(one.unchecked for one in self._watched.values()))

    @property
    def unchecked(self) -> list[Watched]:
        return [one for one in self._watched.values() if one.latest]

    def watched(self, url: str, page: Fingerprint, doubts: Iterable[str] = ()) -> Watched:
        """With `doubts`, it is the kind of those pages on which such reads come back empty."""
        pattern = rules.pattern_of(url)
        host = pattern.partition("/")[0]
        # Without scripts, only the server could tell Chromium from a fetch.
        label = pattern if page.scripts else host
        key = " | ".join([f"{label} {page.scripts}", *doubts])[:1000]
        if key not in self._watched:
            if len(self._watched) > _KINDS_KEPT:
                self._watched = {
                    one.kind.key: one for one in self._watched.values() if one.latest or one.checking
                }
                self._kinds.clear()
            new = (
                PageKind(key, "light", f"on some pages of {label}, a read is empty without JavaScript")
                if doubts
                else PageKind(key)
            )
            new.has_scripts = bool(page.scripts or doubts)
            site = self._kinds.setdefault(name := f"all of {host} {page.scripts}", PageKind(name))
            self._watched[key] = Watched(self._kinds.setdefault(key, new), site, label)
        return self._watched[key]

    async def way_for(self, watched: Watched, markup: set[str]) -> tuple[Way, str] | None:
        """How to open a page of the kind, and why. None if it is to be a check, which `begin_check` must follow."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT):
                while watched.checking and self._is_unproven(watched, markup):
                    await next(iter(watched.checking)).wait()
        kind = watched.kind
        if self._needs_the_browser(kind):
            return "browser", kind.why + NO_LIGHTPANDA * (kind.render == "light")
        if self._is_unproven(watched, markup):
            return None
        if watched.trusted >= rules.gap_after(watched.samples) and not watched.checking:
            watched.samples += 1
            return None
        watched.trusted += 1
        if kind.render == "light":
            return "light", kind.why
        return (
            "http",
            "their JavaScript changes nothing that is read"
            if kind.has_scripts
            else "they have no JavaScript",
        )

    def begin_check(self, watched: Watched) -> asyncio.Event:
        watched.checking.add(check := asyncio.Event())
        watched.trusted = 0
        return check

    def end_check(self, watched: Watched, check: asyncio.Event) -> None:
        watched.checking.discard(check)
        check.set()

    async def agreed(self, watched: Watched, steps: Sequence[Step], trial: Answers) -> None:
        kind, site = watched.kind, watched.site
        kind.checks, watched.misses = kind.checks + 1, 0
        for step, answer in zip(steps, trial.answers, strict=True):
            if isinstance(step, Read):
                kind.questions.setdefault(step.question, set()).update(step.values_in(answer))
        site.render, site.checks = kind.render, site.checks + 1 if site.render == kind.render else 1
        site.markup |= trial.markup
        kind.has_scripts |= any(name.startswith("scripts ") and name != "scripts " for name in trial.markup)
        self._owed.discard(kind.key)
        if len(kind.questions) > rules.MOST_QUESTIONS or len(site.markup) > _MOST_MARKUP:
            return await self.move_up(
                watched, "browser", f"the pages of {watched.label} differ too much to learn from"
            )
        await asyncio.gather(self._save(kind), self._save(site))
        return None

    async def could_not_tell(self, watched: Watched, why: str) -> None:
        watched.misses += 1
        if watched.misses >= rules.FIRST_CHECKS:
            await self.move_up(watched, "browser", why, is_wrong=False)

    async def move_up(self, watched: Watched, render: Way, why: str, *, is_wrong: bool = True) -> None:
        """If the cheaper way `is_wrong`, what it has given is redone."""
        if rules.WAYS.index(render) <= rules.WAYS.index(watched.kind.render):
            return
        if watched.site.render == watched.kind.render:
            watched.site.checks = 0
        watched.kind.move_up(render, why)
        watched.latest, watched.samples, watched.unchecked = None, 0, 0
        if redone := await self._save(watched.kind, has_moved=is_wrong):
            self.redone += redone
            self._runtime.reporter.warn(f"{self._queue}: {redone:,} to be redone, since {why}")

    def on_redone(self, stored: PageKind) -> None:
        """For an item whose kind had moved up by the time that it was saved. Any thread may call it."""

        def catch_up() -> None:
            self.redone += 1
            own = self._kinds.get(stored.key)
            if own and rules.WAYS.index(own.render) < rules.WAYS.index(stored.render):
                own.move_up(stored.render, stored.why)

        self._runtime.lifecycle.loop.call_soon_threadsafe(catch_up)

    def why_straight_to_the_browser(self, url: str) -> str | None:
        """Where page after page has needed it, most are not fetched first to see."""
        pattern = rules.pattern_of(url) if self._in_the_browser else ""
        streak = self._in_the_browser.get(pattern, 0)
        if streak < _STRAIGHT_AFTER:
            return None
        self._in_the_browser[pattern] += 1
        return self._why_in_the_browser[pattern] if streak % _FETCHED_EVERY else None

    def note_page(self, url: str, way: Way, why: str, *, needed_it: bool) -> None:
        is_new = (way, why) not in self._pages
        self._pages[way, "for other reasons" if is_new and len(self._pages) > _MOST_REASONS else why] += 1
        if needed_it and len(self._in_the_browser) < _KINDS_KEPT:
            self._why_in_the_browser[pattern := rules.pattern_of(url)] = why
            self._in_the_browser[pattern] += self._in_the_browser[pattern] < _STRAIGHT_AFTER
        elif way != "browser" and self._in_the_browser:
            self._in_the_browser.pop(rules.pattern_of(url), None)

    def _needs_the_browser(self, kind: PageKind) -> bool:
        return kind.render == "browser" or (kind.render == "light" and not self.has_light)

    def _is_unproven(self, watched: Watched, markup: set[str]) -> bool:
        kind = watched.kind
        if self._needs_the_browser(kind):
            return False
        is_novel = kind.render == "http" and not markup <= watched.site.markup
        return is_novel or kind.key in self._owed or kind.checks < rules.checks_wanted(kind, watched.site)

    def _save(self, kind: PageKind, *, has_moved: bool = False) -> asyncio.Future[int]:
        save = partial(
            rendering.save_kind,
            queue=self._queue,
            rules=self._rules,
            kind=deepcopy(kind),
            has_moved=has_moved,
        )
        return self._runtime.committer.write(save)
