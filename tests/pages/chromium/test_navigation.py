import asyncio
import time

import pytest

from guida_cli.errors import PermanentError
from guida_cli.network.errors import NavigationError
from guida_cli.pages.errors import PageError
from tests.pages.chromium.site import Handler
from tests.pages.chromium.worker import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

ATTACHMENT = {"kind": "application/octet-stream", "headers": {"Content-Disposition": "attachment"}}


async def failure(call):
    with pytest.raises(NavigationError) as caught:
        await call
    assert "\n" not in str(caught.value)
    return caught.value


def cut_short(request):
    request.begin(headers={"Content-Length": 100_000})
    request.write("<h1>half</h1>" + " " * 2000)
    request.pause(0.1)
    request.drop()


async def test_a_visit_gives_the_url_after_redirects(g, site):
    target = site.page("<h1> there </h1>", status=201)
    visit = await g.nav.navigate_to_url(site.page("", status=302, headers={"Location": target}))
    assert (visit.url, visit.status, await g.dom.extract_content("h1")) == (target, 201, "there")


async def test_the_gate_is_not_told_of_the_time_that_a_tab_takes_to_open(g, site, monkeypatch):
    await g.title(site.page("<h1>earlier</h1>"))
    await g.next_item(discard=True)
    moments = []

    async def send(url, attempt, **_):
        going = asyncio.ensure_future(attempt())
        await asyncio.sleep(0)
        g.own_tab.opening.add_done_callback(lambda _: moments.append(time.monotonic()))
        moments.append((await going).sent_at)

    monkeypatch.setattr(g.requests, "send", send)
    await g.nav.navigate_to_url(site.page("<h1>there</h1>"))
    opened, sent = moments
    assert opened <= sent <= time.monotonic()


@pytest.mark.parametrize("body", ["", "<h1>oops</h1>"])
async def test_an_error_status_throws_and_only_gone_pages_are_permanent(g, site, body):
    for status in (400, 401, 404, 410, 429, 500, 503):
        url = site.page(body, status=status, headers={"Retry-After": "soon"})
        error = await failure(g.nav.navigate_to_url(url))
        assert (error.status, error.url, error.retry_after) == (status, url, "soon")
        assert isinstance(error, PermanentError) == (status in (404, 410))
        assert await g.dom.extract_content("h1") is None


@pytest.mark.parametrize(("body", "title"), [("", None), ("<h1>oops</h1>", "oops")])
async def test_an_error_page_can_be_read_when_allowed(g, site, body, title):
    visit = await g.nav.navigate_to_url(site.page(body, status=404), allow_error_status=True)
    assert (visit.status, await g.title()) == (404, title)


@pytest.mark.parametrize("url", ["file:///nowhere", "javascript:1", "shop", "", "http://", "http://[x", None])
async def test_a_url_that_is_not_http_is_refused_without_a_tab(g, url):
    assert isinstance(await failure(g.nav.navigate_to_url(url)), PermanentError)
    assert not g.own_tab.used


async def test_a_download_is_one_permanent_failure(g, site):
    error = await failure(g.nav.navigate_to_url(site.page("a,b", **ATTACHMENT)))
    assert isinstance(error, PermanentError)
    assert "is a download" in str(error)
    assert await g.title(site.page("<h1>next</h1>")) == "next"


async def test_dropped_connections_alternate_with_good_pages(g, site):
    for number, fault in enumerate([Handler.drop, cut_short] * 3):
        error = await failure(g.item(site.route(fault)))
        assert error.status is None
        assert "net::ERR_" in str(error)
        assert not isinstance(error, PermanentError)
        assert await g.item(site.page(f"<h1>{number}</h1>")) == str(number)


async def test_a_page_that_never_answers_times_out_and_is_not_read_later(g, site):
    await g.title(site.page("<h1>before</h1>"))
    error = await failure(g.nav.navigate_to_url(site.route(Handler.pause), timeout=200))
    assert "200" in str(error)
    assert await g.title() is None


async def test_an_item_that_never_navigated_sees_a_blank_page(g, site):
    await g.item(site.page("<h1>previous</h1>"))
    assert await g.own_tab.snapshot() is None
    assert await g.dom.extract_content("h1") is None
    await g.item(site.page("<h1>previous</h1>"))
    assert (await g.own_tab.page()).url == "about:blank"


async def test_a_caught_failure_leaves_no_page_to_read(g, site):
    for url in (site.route(Handler.drop), site.page("x", **ATTACHMENT), "ftp://127.0.0.1/"):
        for same_item in (False, True):
            await (g.title if same_item else g.item)(site.page("<h1>previous</h1>"))
            await failure(g.nav.navigate_to_url(url))
            assert await g.dom.extract_content("h1") is None


async def test_no_content_is_a_blank_page(g, site):
    await g.item(site.page("<h1>previous</h1>"))
    assert (await g.nav.navigate_to_url(site.page("", status=204))).status == 204
    assert await g.title() is None


async def test_urls_that_differ_only_by_fragment_are_loaded_afresh(g, site):
    url = site.page("<h1></h1><script>document.querySelector('h1').append(location.hash)</script>")
    assert [await g.item(url + fragment) for fragment in ("#a", "#b", "#b", "")] == ["#a", "#b", "#b", ""]


async def test_back_and_reload_stay_within_the_item(g, site):
    await g.item(site.page("<h1>previous</h1>"))
    first = site.page("<h1>first</h1>")
    await g.title(first)
    await g.title(site.page("<h1>second</h1>"))
    assert ((await g.nav.back()).url, await g.title()) == (first, "first")
    with pytest.raises(PageError, match="no page to go back to"):
        await g.nav.back()
    site.page("<h1>changed</h1>", path=first.removeprefix(site.url))
    assert ((await g.nav.reload()).status, await g.title()) == (200, "changed")
    await g.next_item()
    with pytest.raises(PageError, match="no page to reload"):
        await g.nav.reload()


async def test_a_page_that_goes_back_does_not_reach_the_previous_item(g, site):
    await g.item(site.page("<h1>previous</h1>"))
    url = site.page("<h1>own</h1><script>setTimeout(() => history.back(), 300)</script>")
    assert await g.item(url) == "own"
    assert await g.item(site.page("<h1>hasty</h1><script>history.back()</script>")) in ("hasty", None)


async def test_a_redirect_by_script_to_an_error_is_not_a_result(g, site):
    for target, status in (
        (site.page("<h1>oops</h1>", status=404), 404),
        (site.route(Handler.drop), None),
        (site.route(cut_short), None),
    ):
        for script in (f"location = '{target}'", f"setTimeout(() => location = '{target}', 100)"):
            error = await failure(g.item(site.page(f"<h1>wait</h1><script>{script}</script>")))
            assert error.status == status


async def test_dialogs_are_answered(g, site):
    script = "alert(1); confirm(2); prompt(3); onbeforeunload = event => event.preventDefault()"
    assert await g.title(site.page(f"<script>{script}</script><h1>past</h1>")) == "past"
    await g.dom.click("h1")
    await g.next_item()
    assert await g.item(site.page("<h1>left</h1>")) == "left"


async def test_popups_close_with_their_item(g, site):
    inner = site.page("inner")
    outer = site.page(f"<script>open('{inner}')</script>")
    await g.title(site.page(f"<script>open('{outer}'); open('{inner}', '', 'noopener')</script>"))
    windows = g.own_tab.window.profile.windows
    await eventually(lambda: len(windows) == 4)
    await g.next_item()
    await eventually(lambda: len(windows) == 1)


@pytest.mark.parametrize("spin", ["while (true);", "setTimeout(() => { while (true); })"])
async def test_a_spinning_page_costs_only_its_own_item(g, site, spin):
    assert await g.item(site.page("<h1>before</h1>")) == "before"
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(g.title(site.page(f"<h1>spin</h1><script>{spin}</script>")), 1)
    assert g.own_tab.trouble is None
    await g.next_item(discard=True)
    assert await g.item(site.page("<h1>after</h1>")) == "after"


@pytest.mark.parametrize("leaving", ["onpagehide", "onbeforeunload"])
async def test_a_page_that_spins_after_its_item_does_not_cost_the_next(g, site, leaving):
    assert await g.item(site.page(f"<h1>a</h1><script>{leaving} = () => {{ while (true); }}</script>")) == "a"
    assert await g.item(site.page("<h1>after</h1>")) == "after"


@pytest.mark.parametrize("parting", ["close()", "location = '/elsewhere'", "location.reload()", "alert(1)"])
async def test_what_the_previous_page_does_meanwhile_does_not_cost_the_next_item(g, site, parting):
    site.page("<h1>elsewhere</h1>", path="/elsewhere")
    for milliseconds in range(0, 80, 10):
        await g.nav.navigate_to_url(
            site.page(f"<script>setTimeout(() => {parting}, {milliseconds + 20})</script>")
        )
        await g.next_item()
        assert await g.item(site.page("<h1>own</h1>", delay=0.03)) == "own"


async def test_a_slow_server_is_not_taken_for_a_stuck_page(g, site):
    await g.item(site.page("<h1>before</h1>"))
    url = site.page("<h1></h1><script>document.querySelector('h1').append('slow')</script>", delay=1.8)
    assert await g.item(url) == "slow"
    assert len(site.asked_for(url)) == 1


async def test_nothing_that_a_script_does_to_its_page_reaches_later_items(g, site):
    url = site.page("<h1>real</h1>")
    page = await g.own_tab.page()
    await page.route("**", lambda route: route.fulfill(body="<h1>routed</h1>", content_type="text/html"))
    await page.goto(url)
    assert await g.title() == "routed"
    await failure(g.nav.navigate_to_url("ftp://127.0.0.1/"))
    await page.goto(url)
    assert await g.title() == "routed"
    await page.context.new_page()
    await g.next_item()
    assert await g.item(url) == "real"
    await eventually(lambda: len(page.context.pages) == 1)

    await (await g.own_tab.page()).close()
    assert await g.item(url) == "real"
    await (await g.own_tab.page()).context.close()
    assert g.own_tab.trouble is None
    assert await g.item(url) == "real"


async def test_of_two_navigations_at_once_the_later_wins_however_late_the_other_fails(g, site, monkeypatch):
    await g.title(site.page("<h1>before</h1>"))
    read = asyncio.Event()
    monkeypatch.setattr(g.own_tab.window.profile.process, "answers", read.wait)
    slow = site.page("<h1>slow</h1>", delay=30)
    first = asyncio.create_task(g.nav.navigate_to_url(slow))
    await eventually(lambda: site.asked_for(slow))
    assert await g.title(site.page("<h1>later</h1>", delay=0.1)) == "later"
    read.set()
    assert "opened another page meanwhile" in str(await failure(first))
    assert await g.title() == "later"
