"""What a page sends once the script has acted on it."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from websockets.asyncio.server import serve

from guida_cli.errors import GuidaError
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.effects import Effects
from tests.pages.chromium.worker import Worker, eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

POST = "fetch('/pay', {method: 'POST', body: 'n=1'})"
IN_A_WORKER = POST.replace("'/pay'", "origin + '/pay'")
FORM = "<form method=post action=/pay enctype=multipart/form-data><input name=n><input type=file name=f><button>Pay"


class Watched(Worker):
    """A worker with the real account of effects."""

    begin_effect = ExecutionContext.begin_effect
    item = None

    def __init__(self, plain):
        super().__init__(plain.own_tab, plain.folder)
        self.worker = self._worker = SimpleNamespace(tab=plain.own_tab, is_signing_in=False)
        self.effects = Effects()

    def check_open(self):
        pass

    async def click_on(self, site, html):
        await self.nav.navigate_to_url(site.page(html))
        await self.dom.click("button")

    @property
    def sent(self):
        return [effect.what for effect in self.effects.sent]


@pytest.fixture
def g(pool):
    return Watched(pool()[0])


def button(code):
    return f'<button onclick="{code}">Pay</button>'


def elsewhere(site):
    return site.url.replace("127.0.0.1", "localhost")


async def test_typing_reading_beacons_and_other_sites_analytics_are_no_effect(g, site):
    noise = f"""fetch('/search'); navigator.sendBeacon('/beacon', 'x');
        fetch('{elsewhere(site)}/collect', {{method: 'POST', mode: 'no-cors', body: 'x'}})"""
    site.page("", path="/pay")
    await g.nav.navigate_to_url(site.page(f"<script>{POST}</script><input>{button(noise)}"))
    await g.dom.wait_for_dom_stable()
    await g.dom.fill("input", "typed")
    await g.dom.click("button")
    await eventually(lambda: all(site.asked_for(path) for path in ("/search", "/beacon", "/collect")))
    await g.nav.navigate_to_url(site.page(f"<script>{POST}</script>"))
    await eventually(lambda: len(site.asked_for("/pay")) == 2)
    assert g.sent == []


@pytest.mark.parametrize(
    "html",
    [
        FORM,
        FORM.replace("<form", "<form target=_blank"),
        button(POST),
        button("const x = new XMLHttpRequest(); x.open('POST', '/pay', false); x.send()"),
        button(f"new Worker(window.URL.createObjectURL(new Blob([`{IN_A_WORKER}`])))"),
        button("location = '/onward'"),
    ],
    ids=["form", "new tab", "fetch", "synchronous", "worker", "next page"],
)
async def test_a_post_is_announced_before_it_leaves(g, site, html):
    async def before_each(effect):
        await asyncio.sleep(0.05)
        arrived_before.append(len(site.asked_for("/pay")))

    arrived_before, g.effects.before_each = [], before_each
    site.page("<h1>Paid", path="/pay")
    site.page(f"<script>{POST}</script>", path="/onward")
    await g.click_on(site, html)
    await eventually(lambda: site.asked_for("/pay"))
    assert (arrived_before, g.sent) == ([0], [f"POST {site.url}/pay"])


async def test_evaluate_is_watched_too_and_the_key_is_found(g, site):
    site.page("ok", path="/pay")
    g.effects.note_key("n=1")
    await g.nav.navigate_to_url(site.page(""))
    assert await g.dom.evaluate(f"{POST}.then(answer => answer.text())") == "ok"
    assert g.effects.possible and g.effects.all_keyed


@pytest.mark.parametrize(("status", "possible"), [(422, False), (503, True)])
@pytest.mark.parametrize("accept", ["*/*", "text/event-stream"], ids=["relayed", "by the browser"])
async def test_a_post_that_is_turned_away_is_no_effect(g, site, status, possible, accept):
    site.page("", path="/pay", status=status)
    await g.nav.navigate_to_url(site.page(""))
    post = f"fetch('/pay', {{method: 'POST', headers: {{Accept: '{accept}'}}}}).then(answer => answer.status)"
    assert (await g.dom.evaluate(post), g.effects.possible) == (status, possible)


async def test_a_post_to_a_server_that_has_gone_is_no_effect(g, site):
    await g.nav.navigate_to_url(site.page(""))
    site.close()
    assert await g.dom.evaluate(f"{POST}.catch(() => 'failed')") == "failed"
    assert not g.effects.possible


@pytest.mark.parametrize("html", [FORM, FORM + f"</button></form>{button(POST)}"], ids=["form", "fetch"])
async def test_a_post_is_not_sent_again_when_a_used_connection_closes(g, site, html):
    site.route(lambda request: request.drop(), "/pay")
    (g.folder / "scan.pdf").write_bytes(bytes(range(256)))
    await g.nav.navigate_to_url(site.page(html, headers={"Connection": "keep-alive"}))
    await g.dom.upload("[type=file]", "scan.pdf")
    await g.dom.click("button" if html == FORM else "[onclick]")
    await eventually(lambda: site.asked_for("/pay"))
    await asyncio.sleep(0.2)
    [post] = site.asked_for("/pay")
    assert g.effects.possible and (bytes(range(256)) if html == FORM else b"n=1") in post.body


async def test_a_relayed_form_has_the_browsers_headers_and_gives_it_cookies_and_redirects(g, site):
    cookies = [("Location", "/saved"), ("Set-Cookie", "flash=saved")]
    site.page("", path="/pay", status=303, headers=cookies)
    site.page("<h1>Saved", path="/saved")
    await g.nav.navigate_to_url(site.page(FORM, headers={"Set-Cookie": "id=7; HttpOnly; SameSite=Strict"}))
    await g.dom.click("button")
    assert await g.title() == "Saved"
    [page, post, saved] = [one.headers for one in site.requests if one.path != "/favicon.ico"]
    assert (post["Cookie"], post["Origin"], post["Sec-Fetch-Site"]) == ("id=7", site.url, "same-origin")
    assert (post["User-Agent"], saved["Cookie"]) == (page["User-Agent"], "id=7; flash=saved")


async def test_a_post_that_may_not_leave_fails_the_action(g, site):
    async def before_each(effect):
        raise OSError("the disk is full")

    g.effects.before_each = before_each
    with pytest.raises(GuidaError, match="was not sent: the disk is full"):
        await g.click_on(site, button(POST))
        await eventually(lambda: g.own_tab.unseen_error)
        raise g.own_tab.unseen_error
    assert not (site.asked_for("/pay") or g.effects.possible)


@pytest.mark.parametrize("succeeded", [True, False])
async def test_a_late_post_leaves_only_if_its_item_will_not_run_again(g, site, succeeded):
    site.page("", path="/pay")
    site.route(lambda request: (request.pause(0.4), request.answer("")), "/wait")
    await g.click_on(site, button(f"fetch('/wait').then(() => {POST}).finally(() => fetch('/over'))"))
    g.effects.close(succeeded=succeeded)
    await g.next_item()
    await eventually(lambda: site.asked_for("/over"))
    assert len(site.asked_for("/pay")) == succeeded


@asynccontextmanager
async def listening(heard):
    """Gives a socket's URL, and a page's script that joins it as `s`."""

    async def listen(socket):
        async for message in socket:
            heard.append(message)
        heard.append("closed")

    async with serve(listen, "127.0.0.1", 0) as server:
        url = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}/live"
        yield url, f"<script>s = new WebSocket('{url}'); s.onopen = () => s.send('join')</script>"


async def test_a_socket_message_is_not_lost_when_the_page_leaves_at_once(g, site):
    heard = []
    async with listening(heard) as (url, start):
        site.page(start + button("s.send('third')"), path="/next")
        await g.nav.navigate_to_url(
            site.page(start + button("s.send('first'); location = '/next'; s.send('second')"))
        )
        await eventually(lambda: heard)
        await g.dom.click("button")
        await eventually(lambda: heard.count("join") == 2)
        assert (heard[:3], g.sent) == (["join", "first", "second"], [f"MESSAGE {url}"])
        g.effects.disclaim()
        await g.dom.click("button")
        await eventually(lambda: "third" in heard)
        assert g.effects.possible


async def test_socket_messages_count_but_for_heartbeats_and_keep_their_order(g, site):
    async def before_each(effect):
        await asyncio.sleep(0.05)
        heard.append("noted")

    heard, g.effects.before_each = [], before_each
    async with listening(heard) as (url, start):
        await g.nav.navigate_to_url(site.page(start + button("s.send('ping')")))
        await eventually(lambda: heard)
        await g.dom.click("button")
        await eventually(lambda: "ping" in heard)
        assert g.sent == []
        await g.dom.evaluate(
            "() => { s.send('save'); b = new Uint8Array([1, 2, 3]); s.send(b); b.fill(0); s.close() }"
        )
        await eventually(lambda: "closed" in heard)
    assert heard == ["join", "ping", "noted", "save", "noted", b"\1\2\3", "closed"]
    assert g.sent == [f"MESSAGE {url}"]


async def test_another_sites_api_counts_if_it_is_signed_in_to_and_cors_still_holds(g, site):
    allowed = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "authorization"}
    site.page("", path="/api", headers=allowed)
    site.page("", path="/closed")
    await g.nav.navigate_to_url(site.page(""))
    post = "url => fetch(url, {method: 'POST', headers: {Authorization: 'k'}}).then(() => true, () => false)"
    assert [await g.dom.evaluate(post, elsewhere(site) + path) for path in ("/closed", "/api")] == [
        False,
        True,
    ]
    assert [one.command for one in site.asked_for("/closed")] == ["OPTIONS"]
    assert g.sent == [f"POST {elsewhere(site)}/api"]


async def test_a_form_in_another_sites_iframe_counts(g, site):
    site.page("Paid", path="/pay")
    site.page(FORM, path="/framed")
    await g.nav.navigate_to_url(site.page(f"<iframe src={elsewhere(site)}/framed></iframe>"))
    await g.dom.click("button", frame="iframe")
    await eventually(lambda: site.asked_for("/pay"))
    assert g.sent == [f"POST {elsewhere(site)}/pay"]


async def test_playwrights_page_is_watched_with_its_own_client_and_its_routes_are_obeyed(g, site):
    site.page("", path="/pay")
    await g.nav.navigate_to_url(site.page(""))
    await g.begin_effect("g.page")
    page = await g.own_tab.page()
    await page.request.get(f"{site.url}/pay")
    await page.request.post(f"{site.url}/missing")
    assert g.sent == []
    await page.context.request.fetch(f"{site.url}/pay", method="put")
    await page.evaluate(POST)
    assert g.sent == [f"PUT {site.url}/pay", f"POST {site.url}/pay"]
    await page.route("**/pay", lambda route: route.fulfill(body="mocked"))
    assert await page.evaluate(f"{POST}.then(answer => answer.text())") == "mocked"
    assert len(site.asked_for("/pay")) == 3


async def test_a_reload_that_sends_a_form_again_is_announced(g, site):
    async def before_each(effect):
        announced.append(effect)

    announced, g.effects.before_each = [], before_each
    site.page("<h1>Paid", path="/pay")
    await g.click_on(site, FORM)
    assert await g.title() == "Paid"
    await g.nav.reload()
    await g.nav.reload()
    assert await g.title() == "Paid"
    assert len(announced) == len(site.asked_for("/pay")) == 3
