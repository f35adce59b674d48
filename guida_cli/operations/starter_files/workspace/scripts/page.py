"""To use this in place of page.js, name it as the pool's script in queues.json."""

from guida_cli import G


async def main(g: G) -> None:
    item = g.worker.get_context().item

    await g.nav.navigate_to_url(item.data["url"])
    await g.dom.wait_for_dom_stable()

    page = {"title": await g.dom.extract_content("title"), "heading": await g.dom.extract_content("h1")}
    g.store.put("results", item.data["url"], page)

    # Nothing is stored until the item has a verdict: commit, abort or defer.
    g.queue.commit(item.id)
