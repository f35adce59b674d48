async function main() {
  const { item } = g.worker.getContext();
  await g.nav.navigateToUrl(item.data.url);
  g.store.put("titles", item.data.url, await g.dom.extractContent("h1"));
  g.queue.commit(item.id);
}
