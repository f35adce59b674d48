"""The items that `g.queue.enqueueLinks` adds."""

from collections.abc import Sequence
from functools import lru_cache

from guida_cli.config.crawls import listed
from guida_cli.formats.jsontext import dumps, loads
from guida_cli.pages import reading
from guida_cli.pages.errors import PageError
from guida_cli.pages.queries import Target
from guida_cli.rules.crawls import links
from guida_cli.rules.crawls.scope import Patterns, Scope
from guida_cli.rules.text import LONGEST_KEY
from guida_cli.scripting.context import ExecutionContext
from guida_cli.store.work.states import Entry


async def entries(
    context: ExecutionContext,
    selector: str,
    include: Sequence[str],
    exclude: Sequence[str],
    same_host: bool,
    max_depth: int | None,
) -> list[Entry]:
    tab, data = context.tab(), loads(context.item.checkout.data) if context.item else None
    scope = _scope(tuple(listed(include)), tuple(listed(exclude)))
    if not (here := links.normalised(await tab.current_url())):
        raise PageError("there is no page to take links from: navigate to a URL first")
    depth = data["depth"] if isinstance(data, dict) and type(data.get("depth")) is int else 0
    if max_depth is not None and depth >= max_depth:
        return []
    followed, _ = await tab.read(reading.links_to_follow)
    wanted = set(await tab.read(reading.links, Target.of(selector))) if selector != "a[href]" else None
    root, found = scope.root_for(here[1], here[1]), dict[str, Entry]()
    for link in followed if wanted is None else filter(wanted.__contains__, followed):
        if entry := _entry(link, scope, root, depth + 1, same_host, tab.runs_scripts):
            found.setdefault(entry.key, entry)
    # The first page may have been enqueued with no key.
    found.pop(here[1], None)
    return list(found.values())


@lru_cache(maxsize=64)
def _scope(include: tuple[str, ...], exclude: tuple[str, ...]) -> Scope:
    return Scope((), Patterns(include), Patterns(exclude), whole_host=True)


@lru_cache(maxsize=16_384)
def _entry(link: str, scope: Scope, root: str, depth: int, same_host: bool, routes: bool) -> Entry | None:
    """Most of a page's links are on many other pages too."""
    url, key = links.normalised(link, routes=routes) or ("", "")
    place = scope.place(key, root)
    key = place[1] if place else key
    if (same_host and not place) or links.is_file(url) or scope.excludes(url, key) or len(key) > LONGEST_KEY:
        return None
    return Entry(dumps({"url": url, "depth": depth}), key)
