"""A review's action: the listed price is wrong, so keep the one on the page."""

from guida_cli import G


async def main(g: G) -> None:
    offer = g.input

    # The reviewer's tab shows this page already, but a review with no display has opened none.
    await g.nav.navigate_to_url(offer["url"])
    await g.dom.wait_for_dom_stable()
    price = await g.dom.extract_content(".price")

    g.store.put("prices", offer["url"], {"listed": offer["price"], "found": price})
    g.queue.commit()
