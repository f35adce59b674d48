"""A page and its data never come from a cache unchecked, however they are reached. Scripts may."""

import itertools

import pytest

from guida_cli.network.errors import NavigationError

pytestmark = pytest.mark.asyncio(loop_scope="module")

KEEP = {"Cache-Control": "max-age=3600"}
SHOW = "<h1></h1><script>const show = (text) => document.querySelector('h1').append(text);"
WAYS = {
    "fetch": f"{SHOW} fetch('URL').then((answer) => answer.text()).then(show)</script>",
    "xhr": f"{SHOW} x = new XMLHttpRequest; x.open('GET', 'URL'); x.onload = () => show(x.response); x.send()</script>",
    "forced": f"{SHOW} fetch('URL', {{ cache: 'force-cache' }}).then((one) => one.text()).then(show)</script>",
    "preload": "<link rel=preload as=fetch crossorigin href=URL>"
    f"{SHOW} fetch('URL').then((one) => one.text()).then(show)</script>",
    "script": "<script>location = 'URL'</script>",
    "refresh": "<meta http-equiv=refresh content='0; url=URL'>",
    "iframe": f"{SHOW}</script><iframe src=URL onload=show(contentDocument.body?.textContent)></iframe>",
    "redirect": None,
}


@pytest.fixture
def price(site):
    prices = itertools.count(10, 10)
    return site.route(lambda request: request.answer(f"<h1>{next(prices)}</h1>", headers=KEEP))


async def test_a_page_is_revalidated_and_its_script_is_not(g, site):
    script = site.page("", kind="text/javascript", headers=KEEP)
    state = {"price": 10}

    def page(request):
        tag = f'"{state["price"]}"'
        if request.headers["If-None-Match"] == tag:
            return request.begin(304)
        return request.answer(
            f"<script src={script}></script><h1>{state['price']}", headers=KEEP | {"ETag": tag}
        )

    url = site.route(page)
    for state["price"] in (10, 10, 20):
        assert ((await g.nav.navigate_to_url(url)).status, await g.title()) == (200, str(state["price"]))
        await g.next_item()
    assert [request.headers["If-None-Match"] for request in site.asked_for(url)] == [None, '"10"', '"10"']
    assert len(site.asked_for(script)) == 1


@pytest.mark.parametrize("way", WAYS)
async def test_what_a_new_page_leads_to_is_fresh(g, site, price, way):
    for expected in ("10", "20", "30"):
        redirect = {"status": 302, "headers": {"Location": price}}
        url = site.page(WAYS[way].replace("URL", price)) if WAYS[way] else site.page("", **redirect)
        assert (await g.item(url)).removeprefix("<h1>").removesuffix("</h1>") == expected


async def test_a_cached_page_that_has_gone_is_an_error(g, site, price):
    await g.item(price)
    site.page("<h1>gone", status=404, path=price.removeprefix(site.url))
    with pytest.raises(NavigationError, match="404"):
        await g.nav.navigate_to_url(site.page("", status=302, headers={"Location": price}))


async def test_a_route_that_is_opened_again_is_fetched_again(g, price):
    assert [await g.title(f"{price}#/price") for _ in range(2)] == ["10", "20"]


async def test_a_click_and_going_back_are_fresh(g, site, price):
    assert await g.title(price) == "10"
    await g.title(site.page(f"<a href={price}>go</a>"))
    await g.nav.back()
    assert await g.title() == "20"
    await g.title(site.page(f"<a href={price}>go</a>"))
    await g.dom.click("a")
    assert await g.title() == "30"


async def test_a_service_workers_cache_is_passed_by(g, site, price):
    worker = "onfetch = (event) => event.respondWith(new Response('stale'))"
    register = f"navigator.serviceWorker.register('{site.page(worker, kind='text/javascript')}')"
    await g.title(site.page(f"<script>{register}</script>"))
    await g.dom.evaluate("navigator.serviceWorker.ready.then(() => 1)")
    assert await g.title(price) == "10"
    await g.next_item(discard=True)
    assert await g.title(price) == "20"
