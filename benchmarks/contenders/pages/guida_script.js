async function main() {
  const { item } = g.worker.getContext();
  const { url } = item.data;
  await g.nav.navigateToUrl(url);
  await g.dom.waitForDomStable();
  const title = await g.dom.extractContent("h1");
  g.store.put("results", url, { url, title });
  g.queue.commit(item.id);
}
