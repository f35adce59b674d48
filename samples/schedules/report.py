"""Writes the day's report: how many results each collection holds."""


async def main(g):
    counts = {name: g.store.count(name) for name in ("titles", "invoices")}
    g.store.put("reports", g.input["day"], {"region": g.input["region"], **counts})
    g.log("report for", g.input["day"], counts)
