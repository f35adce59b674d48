async function main() {
  const { item } = g.worker.getContext();
  g.store.put("results", item.data.n, { double: 2 * item.data.n });
  g.queue.commit(item.id);
}
