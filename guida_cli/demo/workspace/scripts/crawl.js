// Runs once for each page of the shop: queues the pages that it links to, and stores its product.
async function main() {
  const { item } = g.worker.getContext();

  await g.nav.navigateToUrl(item.data.url);
  await g.dom.waitForDomStable();

  // The key keeps a page from being queued twice.
  for (const url of await g.dom.extractLinks("a.product, a.next")) {
    g.queue.enqueue("pages", { url }, { key: url });
  }

  if (item.data.url.includes("/product/")) {
    g.store.put("products", item.data.url, {
      name: await g.dom.extractContent("h1"),
      price: await g.dom.extractContent(".price"),
      stock: await g.dom.extractContent(".stock"),
    });
  }

  g.queue.commit(item.id);
}
