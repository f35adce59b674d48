async def main(g):
    url = g.input["url"]
    await g.nav.navigate_to_url(url)
    await g.dom.wait_for_dom_stable()
    title = await g.dom.extract_content("title")
    text = await g.dom.extract_content(g.input["selector"], raw=True)
    links = await g.dom.extract_links()
    g.store.put("pages", url, {"url": url, "title": title, "text": text, "links": links})
    g.queue.commit()
