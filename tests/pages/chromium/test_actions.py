"""Actions, and what they lead to: dialogs, new tabs, downloads and error pages."""

import re

import pytest

from guida_cli.errors import PermanentError
from guida_cli.network.errors import NavigationError
from guida_cli.pages.errors import PageError

pytestmark = pytest.mark.asyncio(loop_scope="module")

FEED = """<!doctype html><style>p {{ height: {row}px; margin: 0 }} {style}</style><main><div id=list></div><hr id=end>
<footer></footer></main><script>
const more = () => list.children.length < 60 && list.insertAdjacentHTML("beforeend", "<p>row</p>".repeat(20));
new IntersectionObserver((seen) => seen.some((one) => one.isIntersecting) && fetch("/more").then(more)).observe(end);
more()</script>"""
LAYOUTS = {
    "plain": "",
    "tall footer": "footer { height: 2000px }",
    "in a box": "body { margin: 0 } main { height: 100vh; overflow: auto }",
}


async def test_checking_hovering_and_uploading_also_in_a_frame_of_another_site(g, site, tmp_path):
    form = """<input type=checkbox checked><b onmouseover="this.append('!')">menu</b><input type=file hidden multiple
    id=file onchange="Promise.all([...files].map((one) => one.text())).then((all) => out.value = all)">
    <button onclick=file.click()>Choose</button><output id=out></output>"""
    inner = site.page(form).replace("127.0.0.1", "localhost")
    for name in "ab":
        (tmp_path / name).write_text(f"text {name}")
    for url, frame in [(inner, None), (site.page(f"<iframe src={inner} width=600></iframe>"), "iframe")]:
        await g.nav.navigate_to_url(url)
        for _ in range(2):
            await g.dom.check("input", False, frame=frame)
        await g.dom.hover("b", frame=frame)
        assert await g.dom.extract_all("b, :checked", frame=frame) == ["menu!"]
        await g.dom.upload("#file", ["a", "b"], frame=frame)
        assert await g.dom.wait_for_text("output", "text a", frame=frame) == "text a,text b"
        await g.dom.upload("text=Choose", "b", frame=frame)
        assert await g.dom.wait_for_text("output", re.compile("^text b"), frame=frame) == "text b"
    with pytest.raises(PermanentError, match='no file "c"'):
        await g.dom.upload("#file", "c")


@pytest.mark.parametrize("is_lent", [False, True])
async def test_a_confirmation_is_answered_as_told_or_else_throws(g, site, is_lent):
    ask = "document.title = confirm('Sure?')"
    await g.nav.navigate_to_url(
        site.page(f'<b onclick="{ask}">a</b><i onclick="setTimeout(() => {ask}, 100)">b</i>')
    )
    if is_lent:
        page = await g.own_tab.page()
    for answer, title in [("accept", "true"), ("dismiss", "false")]:
        for button in "bi":
            await g.dom.click(button, dialog=answer)
            await g.dom.wait_for_dom_stable()
            assert await g.dom.extract_content("title") == title
    with pytest.raises(PageError, match=r"after g.dom.click, the page asked 'Sure\?'"):
        await g.dom.click("b")
    await g.dom.click("i")
    with pytest.raises(PageError, match="Give the action dialog"):
        await g.dom.wait_for_dom_stable()
    if is_lent:
        page.once("dialog", lambda dialog: dialog.accept())
        await g.dom.click("b")
        assert await g.dom.extract_content("title") == "true"


@pytest.mark.parametrize(
    "control",
    [
        "<a target=_blank href=URL>",
        "<a onclick=window.open('URL')>",
        "<a onclick=\"setTimeout(() => window.open('URL'), 50)\">",
    ],
)
async def test_after_a_click_that_opens_a_tab_the_item_reads_that_tab(g, site, control):
    new = site.page(
        "<h1></h1><script>setTimeout(() => document.querySelector('h1').append('new'), 50)</script>",
        delay=0.1,
    )
    first = site.page(f"<h1>first</h1>{control.replace('URL', new)}go</a>")
    await g.nav.navigate_to_url(first)
    await g.dom.click("a")
    assert (await g.title(), await g.nav.current_url()) == ("new", new)
    assert ((await g.nav.back()).url, await g.title()) == (first, "first")
    await g.dom.click("a")
    assert await g.title() == "new"
    assert await g.title(site.page("<h1>third")) == "third"


@pytest.mark.parametrize("filling", ["write('<h1>new')", "body.innerHTML = '<h1>new'"])
async def test_a_blank_tab_that_its_opener_fills_is_read(g, site, filling):
    await g.nav.navigate_to_url(site.page(f'<a onclick="window.open().document.{filling}">go</a>'))
    await g.dom.click("a")
    assert await g.title() == "new"


async def test_the_page_that_a_click_brings_into_an_iframe_is_the_one_read(g, site):
    first = site.page(f"<a href={site.page('<a>second', delay=0.2)}>first</a>")
    for url in (first, first.replace("127.0.0.1", "localhost")):
        await g.nav.navigate_to_url(site.page(f"<iframe src={url}></iframe>"))
        await g.dom.click("a", frame="iframe")
        await g.dom.wait_for_dom_stable()
        assert await g.dom.extract_content("a", frame="iframe") == "second"


async def test_a_feed_that_drops_old_rows_or_is_slow_to_ask_is_loaded_to_its_end(g, site):
    script = """let last = 0; const add = () => { list.innerHTML = `<p style=height:99px>${++last}</p>`.repeat(20) };
    add();
    onscrollend = () => last < 3 && !window.due && (due = setTimeout(() => (due = add()), last > 1 ? 1700 : 0))"""
    await g.nav.navigate_to_url(site.page(f"<div id=list></div><script>{script}</script>"))
    assert ((await g.dom.scroll_to_end()).complete, await g.dom.extract_content("p")) == (True, "3")


async def test_a_late_answer_to_an_earlier_action_is_not_the_next_response(g, site):
    slow, slower = (site.page(name, delay=delay) for name, delay in [("a", 0.3), ("b", 0.5)])
    await g.nav.navigate_to_url(site.page("<input oninput=fetch(value)>"))
    await g.dom.capture_responses()
    for url in (slow, slower):
        await g.dom.fill("input", url)
    assert (await g.dom.wait_for_response()).body == "b"


async def test_a_tab_that_closes_itself_gives_way_to_its_opener(g, site):
    popup = site.page("<button onclick=\"opener.document.title = 'allowed'; window.close()\">Allow</button>")
    await g.nav.navigate_to_url(site.page(f"<a onclick=window.open('{popup}')>go</a>"))
    await g.dom.click("a")
    await g.dom.click("button")
    assert await g.dom.wait_for_text("title", "allowed")


@pytest.mark.parametrize(
    ("page", "why"),
    [
        (
            "<button>go</button><div id=wall style='position: fixed; inset: 0'>Cookies?",
            '<div id="wall"> with the text "Cookies\\?" covers it',
        ),
        ("<button disabled>go</button>", "it is disabled"),
        ("<button hidden>go</button>", "it is not visible"),
    ],
)
async def test_a_click_that_cannot_be_made_says_why(g, site, page, why):
    await g.nav.navigate_to_url(site.page(page))
    with pytest.raises(PageError, match=f"could not be clicked within 300 ms: {why}$"):
        await g.dom.click("button", timeout=300)


async def test_an_error_page_after_a_click_is_no_content_even_with_the_playwright_page_taken(g, site):
    await g.nav.navigate_to_url(
        site.page(f"<form method=post action={site.page('<h1>no', status=403)}><button>")
    )
    await g.own_tab.page()
    await g.dom.click("button")
    assert "403" in str(g.own_tab.unseen_error)
    for call in (g.dom.extract_content, g.dom.click, g.dom.evaluate):
        with pytest.raises(NavigationError, match="answered 403"):
            await call("h1")
    assert g.own_tab.unseen_error is None


async def test_the_playwright_page_has_the_pools_context_and_cookies(g, site, tmp_path):
    file = site.page("a,b", kind="text/csv")
    await g.nav.navigate_to_url(site.page(f"<a href={file}>get</a>", headers={"Set-Cookie": "a=1"}))
    page = await g.own_tab.page()
    assert [cookie["name"] for cookie in await page.context.cookies()] == ["a"]
    await page.context.add_cookies([{"name": "b", "value": "2", "url": site.url}])
    await page.request.get(file)
    await g.http.get(file)
    assert [request.headers["Cookie"] for request in site.asked_for(file)] == ["a=1; b=2"] * 2
    async with page.expect_download() as started:
        await page.click("a")
    await (await started.value).save_as(tmp_path / "own.csv")
    assert (tmp_path / "own.csv").read_text() == "a,b"
    async with await page.context.browser.new_context() as other:
        assert await (await other.new_page()).evaluate("1 + 1") == 2


@pytest.mark.parametrize("render", ["browser", "http"])
async def test_a_download_gives_its_final_url_and_its_type(pool, site, render):
    [g] = pool(render=render)
    file = site.page("a,b", kind="text/csv")
    start = site.page("", status=302, headers={"Location": file})
    await g.nav.navigate_to_url(site.page(f"<a href={start}>get</a>"))
    for source in (start, "a"):
        saved = await g.dom.download(source, "list")
        assert (saved.size, saved.url, saved.content_type) == (3, file, "text/csv")


async def test_a_download_may_be_larger_than_a_page(g, site):
    file = site.page(bytes(70 << 20), kind="application/zip")
    await g.nav.navigate_to_url(site.page(f"<a href={file}>get</a>"))
    assert [(await g.dom.download(source, "big")).size for source in (file, "a")] == [70 << 20] * 2


async def test_a_page_is_printed(g, site, tmp_path):
    await g.nav.navigate_to_url(site.page("<h1>Invoice</h1>"))
    saved = await g.dom.pdf("out/page.pdf")
    assert (tmp_path / saved.path).read_bytes().startswith(b"%PDF-")


@pytest.mark.parametrize("layout", LAYOUTS)
async def test_a_whole_feed_is_loaded_whatever_its_layout(g, site, layout):
    site.page("", path="/more")
    url = site.page(FEED.format(row=100, style=LAYOUTS[layout]))
    await g.nav.navigate_to_url(url)
    for _ in range(2):
        await g.dom.scroll()
        await g.dom.wait_for_dom_stable()
    assert len(await g.dom.extract_all("p")) == 60
    await g.nav.navigate_to_url(url)
    assert not (await g.dom.scroll_to_end(max=1)).complete
    assert (await g.dom.scroll_to_end("p")).complete
    assert (len(await g.dom.extract_all("p")), g.unstable) == (60, [])


async def test_scrolling_with_a_selector_moves_inside_it(g, site):
    await g.nav.navigate_to_url(
        site.page("<main><div style='height: 300px; overflow: auto'><p style='height: 1000px'>")
    )
    moves = [await g.dom.scroll(selector, by=300) for selector in ("div", "main", "p")]
    assert [(move.top, move.at_end) for move in moves] == [(300, False), (600, False), (732, True)]


async def test_waits_for_a_text_and_a_function_say_what_they_saw(g, site):
    await g.nav.navigate_to_url(
        site.page("<p>1</p><script>setTimeout(() => window.answer = [42], 100)</script>")
    )
    assert await g.dom.wait_for_function("(at) => window.answer?.[at]", 0) == 42
    with pytest.raises(PageError, match=r"^'p' did not show '2' within 50 ms: it shows '1'$"):
        await g.dom.wait_for_text("p", "2", timeout=50)
    with pytest.raises(PageError, match=r"^'window.never' did not become true within 50 ms$"):
        await g.dom.wait_for_function("window.never", timeout=50)


async def test_responses_are_captured_with_their_bodies(g, site):
    site.route(
        lambda request: request.answer(f'{{"path": "{request.path}"}}', kind="application/json"), "/api/tea"
    )
    site.page(bytes([0, 255]), path="/api/raw", kind="application/octet-stream")
    with pytest.raises(PageError, match=r"call g\.dom\.captureResponses before"):
        await g.dom.responses()
    await g.dom.capture_responses("/api/*")
    script = "fetch('/other'); fetch('/api/tea?1').then(() => fetch('/api/raw')); onclick = () => fetch('/api/tea?2')"
    await g.title(site.page(f"<p>go</p><script>{script}</script>"))
    assert (await g.dom.wait_for_response("/api/raw")).bytes() == bytes([0, 255])
    await g.dom.click("p")
    assert (await g.dom.wait_for_response("/api/tea")).json() == {"path": "/api/tea?2"}
    assert [one.url.rpartition("/")[2] for one in await g.dom.responses()] == ["tea?1", "raw", "tea?2"]
    with pytest.raises(PageError, match="no captured response matched"):
        await g.dom.wait_for_response("/api/tea", timeout=50)
