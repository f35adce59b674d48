// The smallest useful script: stores each page's heading.
async function main() {
  const { item } = g.worker.getContext();

  await g.nav.navigateToUrl(item.data.url);
  await g.dom.waitForDomStable();

  g.store.put("titles", item.data.url, { title: await g.dom.extractContent("h1") });
  g.queue.commit(item.id);
}
