async function main() {
  const { url } = g.input;
  await g.nav.navigateToUrl(url);
  const title = await g.dom.extractContent("title");
  const text = await g.dom.extractContent("body");
  const links = await g.dom.extractLinks();
  g.store.put("pages", url, { url, title, text, links });
  await g.queue.enqueueLinks({ include: ["*.html"] });
  g.queue.commit();
}
