"""A producer: the orders that have no invoice yet. A batch remembers nothing, so this is what does."""

import json


async def main(g):
    orders = json.loads(g.workspace.read_file("samples/schedules/orders.json").content)["orders"]["order"]
    pending = [order for order in orders if g.store.get("invoices", order["number"]) is None]
    return {"orders": {"order": pending}}
