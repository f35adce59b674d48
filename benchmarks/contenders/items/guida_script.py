async def main(g):
    item = g.worker.get_context().item
    if wait := item.data.get("wait"):
        await g.sleep(wait)
    g.store.put("results", item.data["n"], {"double": 2 * item.data["n"]})
    g.queue.commit(item.id)
