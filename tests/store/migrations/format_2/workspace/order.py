def main(g):
    order = g.input["payload"]
    if order["n"] == 2:
        raise RuntimeError("no address")
    g.store.put("orders", order["n"], order)
    g.queue.commit()
