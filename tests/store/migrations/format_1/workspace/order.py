def main(g):
    order = g.input.get("payload", g.input)
    print("order", order["n"])
    if order.get("bad"):
        return g.queue.abort("the order is bad")
    g.store.put("orders", order["n"], order)
    return g.queue.commit()
