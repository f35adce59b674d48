"""The items that `g.queue.enqueueLinks` adds."""

from collections.abc import Sequence

from guida_cli.config.crawls import listed
from guida_cli.formats.jsontext import dumps, loads
from guida_cli.pages import reading
from guida_cli.pages.errors import PageError
from guida_cli.pages.queries import Target
from guida_cli.rules import links
from guida_cli.rules.scope import Patterns, Scope
from guida_cli.rules.text import LONGEST_KEY
from guida_cli.scripting.context import ExecutionContext
from guida_cli.store.states import Entry


async def entries(
    context: ExecutionContext,
    selector: str,
    include: Sequence[str],
    exclude: Sequence[str],
    same_host: bool,
    max_depth: int | None,
) -> list[Entry]:
    scope = Scope((), Patterns(listed(include)), Patterns(listed(exclude)), whole_host=True)
    tab, data = context.tab(), loads(context.item.checkout.data) if context.item else None
    if not (here := links.normalised(await tab.current_url())):
        raise PageError("there is no page to take links from: navigate to a URL first")
    depth = data["depth"] if isinstance(data, dict) and type(data.get("depth")) is int else 0
    if max_depth is not None and depth >= max_depth:
        return []
    followed, _ = await reading.links_to_follow(tab)
    wanted = set(await reading.links(tab, Target.of(selector))) if selector != "a[href]" else None
    root, found = scope.root_for(here[1], here[1]), dict[str, Entry]()
    for link in followed if wanted is None else filter(wanted.__contains__, followed):
        url, key = links.normalised(link, routes=tab.runs_scripts) or ("", "")
        place = scope.place(key, root)
        key = place[1] if place else key
        if (place or not same_host) and not (
            links.is_file(url) or scope.excludes(url, key) or len(key) > LONGEST_KEY
        ):
            found.setdefault(key, Entry(dumps({"url": url, "depth": depth + 1}), key))
    # The first page may have been enqueued with no key.
    found.pop(here[1], None)
    return list(found.values())
