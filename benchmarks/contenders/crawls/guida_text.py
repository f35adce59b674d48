async def main(g):
    url = g.input["url"]
    await g.nav.navigate_to_url(url)
    title = await g.dom.extract_content("title")
    text = await g.dom.extract_content("body")
    links = await g.dom.extract_links()
    g.store.put("pages", url, {"url": url, "title": title, "text": text, "links": links})
    await g.queue.enqueue_links(include=["*.html"])
    g.queue.commit()
