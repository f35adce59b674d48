import base64

import pytest

from guida_cli.config.browser import BrowserOptions, Viewport
from guida_cli.errors import PermanentError
from guida_cli.network.errors import NavigationError
from guida_cli.network.identity import Identity
from tests.pages.chromium.site import Site
from tests.pages.chromium.worker import Worker, eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

REMEMBER = "<h1></h1><script>document.cookie = 'a=1'; localStorage.b = 2</script>"
RECALL = (
    "<h1></h1><script>document.querySelector('h1').append(document.cookie, localStorage.b ?? '')</script>"
)


@pytest.fixture
def proxy():
    proxy = Site()
    yield proxy
    proxy.close()


async def test_tabs_of_one_group_share_cookies_and_storage_and_groups_do_not(pool, site):
    (first, second), (stranger,) = pool(2), pool()
    await first.item(site.page(REMEMBER))
    assert await stranger.item(site.page(RECALL)) == ""
    assert await second.item(site.page(RECALL)) == "a=12"
    assert len({worker.own_tab.id for worker in (first, second, stranger)}) == 3


async def test_item_isolation_gives_each_item_fresh_cookies_and_storage(pool, site):
    first, second = pool(2, isolation="item")
    await first.title(site.page(REMEMBER))
    assert await second.item(site.page(RECALL)) == ""
    assert await first.item(site.page(RECALL)) == "a=12"
    assert await first.item(site.page(RECALL)) == ""


async def test_groups_with_and_without_images_run_side_by_side(pool, site):
    for images in (True, False, True):
        image = site.page("", kind="image/png")
        script = "fetch('/').then(() => document.body.innerHTML += '<img src=/late>')"
        await pool(images=images)[0].title(site.page(f"<img src={image}><script>{script}</script>"))
        assert bool(site.asked_for(image)) == images


async def test_user_agent_locale_and_viewport_reach_the_page(pool, site):
    (g,) = pool(user_agent="shopbot/1", locale="de-DE", viewport=Viewport(500, 400))
    url = site.page(
        "<script>seen = [navigator.userAgent, 1.5.toLocaleString(), innerWidth, innerHeight]</script>"
    )
    await g.title(url)
    assert await g.dom.evaluate("seen") == ["shopbot/1", "1,5", 500, 400]
    headers = site.asked_for(url)[0].headers
    assert (headers["User-Agent"], headers["Accept-Language"][:5]) == ("shopbot/1", "de-DE")


async def test_pages_come_through_the_proxy_and_its_password_is_never_shown(pool, site, proxy):
    def forward(request):
        if request.headers["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:se@cret').decode()}":
            request.answer("<h1>proxied</h1>")
        else:
            request.answer("", 407, headers={"Proxy-Authenticate": 'Basic realm="proxy"'})

    url = site.page("<h1>direct</h1>", path="/page")
    proxy.route(forward, "/page")
    assert await pool(proxy=proxy.url.replace("//", "//me:se%40cret@"))[0].item(url) == "proxied"
    for robots in (False, True):
        with pytest.raises(NavigationError) as caught:
            await pool(proxy=proxy.url.replace("//", "//me:wrong@"), robots=robots)[0].item(url)
        assert "wrong" not in str(caught.value)
    assert not site.requests


@pytest.mark.parametrize(
    "address", ["me:secret@host:1", "http://me:secret/x@host", "socks5://me:secret@host"]
)
async def test_a_bad_proxy_is_refused_without_its_password(address):
    with pytest.raises(ValueError, match="proxy") as caught:
        BrowserOptions(proxy=address)
    assert "secret" not in str(caught.value)


async def test_robots_txt_is_fetched_once_and_obeyed(pool, site):
    rules = site.page("User-agent: *\nDisallow: /private", path="/robots.txt", kind="text/plain")
    private = site.page("<h1>private</h1>", path="/private")
    (g,) = pool(robots=True)
    assert await g.item(site.page("<h1>public</h1>")) == "public"
    with pytest.raises(PermanentError, match=r"robots\.txt"):
        await g.item(private)
    assert not site.asked_for(private)
    with pytest.raises(PermanentError, match=r"robots\.txt"):
        await g.nav.navigate_to_url(site.page("", status=302, headers={"Location": private}))
    assert await g.dom.extract_content("h1") is None
    assert len(site.asked_for(rules)) == 1
    assert await pool()[0].item(private) == "private"


async def test_a_failing_robots_txt_is_retried_and_a_missing_one_allows_all(pool, site):
    (g,) = pool(robots=True)
    url = site.page("<h1>open</h1>")
    site.page("", path="/robots.txt", status=503)
    with pytest.raises(NavigationError, match="503") as caught:
        await g.item(url)
    assert not isinstance(caught.value, PermanentError)
    site.page("", path="/robots.txt", status=404)
    assert await g.item(url) == "open"


async def test_clearing_closes_stray_pages_and_spares_workers_tabs(chromium, g, site):
    await g.item(site.page("<h1>kept</h1>"))
    page = await g.own_tab.playwright_page(g.own_tab.window)
    stray = await page.context.new_page()
    group = chromium.tabs(Identity(BrowserOptions()), count=1, clear=True)
    await eventually(stray.is_closed)
    assert await Worker(group.tab(0)).item(site.page("<h1>new</h1>")) == "new"
    assert not page.is_closed()
    await group.close()
