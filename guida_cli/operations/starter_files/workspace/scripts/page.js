// Runs once for each item of the queue "pages". page.py does the same in Python.
async function main() {
  const { item } = g.worker.getContext();

  await g.nav.navigateToUrl(item.data.url);
  await g.dom.waitForDomStable();

  g.store.put("results", item.data.url, {
    title: await g.dom.extractContent("title"),
    heading: await g.dom.extractContent("h1"),
  });

  // Nothing is stored until the item has a verdict: commit, abort or defer.
  g.queue.commit(item.id);
}
