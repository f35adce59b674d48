"""The items that `g.queue.enqueueLinks` adds."""

from collections.abc import Sequence
from functools import lru_cache

from guida_cli.config.crawls import listed
from guida_cli.formats.jsontext import dumps, loads
from guida_cli.pages import reading, survey
from guida_cli.pages.errors import PageError
from guida_cli.pages.queries import Target
from guida_cli.rules.crawls import links
from guida_cli.rules.crawls.actions import Mark
from guida_cli.rules.crawls.gate import Gate, is_signed_in
from guida_cli.rules.crawls.links import origin_of
from guida_cli.rules.crawls.scope import Patterns, Scope
from guida_cli.rules.text import LONGEST_KEY
from guida_cli.scripting.context import ExecutionContext
from guida_cli.store.work.states import NewItem


async def entries(
    context: ExecutionContext,
    selector: str,
    include: Sequence[str],
    exclude: Sequence[str],
    same_host: bool,
    max_depth: int | None,
) -> list[NewItem]:
    tab, data = context.tab(), loads(context.item.checkout.data) if context.item else None
    gate = _gate(listed(include), listed(exclude), is_signed_in(tab.identity.options), tab.runs_scripts)
    if not (here := links.normalised(await tab.current_url())):
        raise PageError("there is no page to take links from: navigate to a URL first")
    depth = data["depth"] if isinstance(data, dict) and type(data.get("depth")) is int else 0
    if max_depth is not None and depth >= max_depth:
        return []
    page = await tab.read(survey.links_to_follow, "", gate.is_signed_in, survey.is_from_a_file(tab.answer))
    wanted = set(await tab.read(reading.links, Target.of(selector))) if selector != "a[href]" else None
    followed = page.followed if wanted is None else [url for url in page.followed if url in wanted]
    plain = links.without_session_id(followed, tab.client.jar.header_for(here[0]))
    found: dict[str, NewItem] = {}
    own_root = f"{origin_of(here[1])}/"
    for url, link in zip(followed, plain, strict=True):
        root = own_root if same_host else f"{origin_of(link)}/"
        if entry := _entry(link, page.marks.get(url), gate, root, depth + 1):
            found.setdefault(entry.key, entry)
    # The first page may have been enqueued with no key.
    found.pop(here[1], None)
    return list(found.values())


@lru_cache(maxsize=64)
def _gate(include: tuple[str, ...], exclude: tuple[str, ...], is_signed_in: bool, routes: bool) -> Gate:
    scope = Scope((), Patterns(include), Patterns(exclude), whole_host=True)
    return Gate(scope, is_signed_in=is_signed_in, routes=routes)


@lru_cache(maxsize=16_384)
def _entry(url: str, mark: Mark | None, gate: Gate, root: str, depth: int) -> NewItem | None:
    """Most of a page's links are on many other pages too."""
    link = gate.judge(url, root, mark)
    if not link or link.left_out or len(link.key) > LONGEST_KEY:
        return None
    return NewItem(dumps({"url": link.url, "depth": depth}), link.key)
