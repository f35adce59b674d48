// The first stage: each product on a listing page becomes a ledger item, and so does the next page.
async function main() {
  const { payload } = g.worker.workflow.getContext();

  await g.nav.navigateToUrl(payload.url);
  await g.dom.waitForDomStable();

  for (const [selector, queueName] of [["a.product", "details"], ["a.next", "listings"]]) {
    for (const url of await g.dom.extractLinks(selector)) {
      g.workflow.items.enqueue({ queueName, payload: { url }, item: { itemKey: url } });
    }
  }
  g.queue.commit();
}
