"""The second stage: a product's page becomes a row."""

from guida_cli import G

FIELDS = {"name": "h1", "price": ".price", "stock": ".stock"}


async def main(g: G) -> None:
    envelope = g.worker.workflow.get_context()

    await g.nav.navigate_to_url(envelope.payload["url"])
    await g.dom.wait_for_dom_stable()
    product = {name: await g.dom.extract_content(selector) for name, selector in FIELDS.items()}

    if None in product.values():
        g.queue.abort(error="the page lacks a name, a price or a stock level")
        return
    g.store.put("products", envelope.item_key, product)
    g.workflow.items.attach_artifact(envelope.item_id, kind="result", ref=f"products/{envelope.item_key}")
    g.queue.commit()
