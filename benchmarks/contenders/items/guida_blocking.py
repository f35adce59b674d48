def main(g):
    item = g.worker.get_context().item
    g.store.put("results", item.data["n"], {"double": 2 * item.data["n"]})
    g.queue.commit(item.id)
