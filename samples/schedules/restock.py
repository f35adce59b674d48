"""A consumer: stores one article of stock.xml."""


async def main(g):
    g.store.put("stock", g.input["sku"], g.input)
