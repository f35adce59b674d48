async def main(g):
    item = g.worker.get_context().item
    url = item.data["url"]
    await g.nav.navigate_to_url(url)
    await g.dom.wait_for_dom_stable()
    title = await g.dom.extract_content("h1")
    g.store.put("results", url, {"url": url, "title": title})
    g.queue.commit(item.id)
