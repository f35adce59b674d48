import struct

import pytest

from guida_cli import masking
from guida_cli.network.errors import NavigationError
from guida_cli.pages.errors import PageError

pytestmark = pytest.mark.asyncio(loop_scope="module")

SHOP = """<base href="/shop/"><ul>
<li data-id=1><a href="one" title="a@b"> One </a><b>3</b></li>
<li data-id=2><a href="one">Again</a></li>
<li><a href="mailto:x@example.com">Mail</a><a href="/two#top">Two</a></li></ul><a href=out>Out</a>"""
FORM = """<form action=/sent><input name=q value=old>
<select name=size><option value=s>Small<option value=l>Large</select></form>"""
SQUARE = "<svg xmlns='http://www.w3.org/2000/svg' width='50' height='50'><circle r='40'/></svg>"


def size_of(png):
    return struct.unpack(">II", png[16:24])


async def test_text_attributes_and_links_are_read(g, site):
    await g.nav.navigate_to_url(site.page(SHOP))
    assert await g.dom.extract_content("li a") == "One"
    assert await g.dom.extract_content("h1") is None
    assert await g.dom.extract_all("li a") == ["One", "Again", "Mail", "Two"]
    assert await g.dom.extract_all("li", attribute="data-id") == ["1", "2", None]
    assert await g.dom.extract_attribute("li a", "href") == "one"
    assert await g.dom.extract_links("ul") == [f"{site.url}/shop/one", f"{site.url}/two"]
    assert (await g.dom.extract_links())[-1] == f"{site.url}/shop/out"


async def test_records_take_text_and_attributes(g, site):
    await g.nav.navigate_to_url(site.page(SHOP))
    fields = {"id": "@data-id", "url": "a@href", "price": "b", "all": "", "mail": "[title='a@b']"}
    assert await g.dom.extract_records("li[data-id]", fields) == [
        {"id": "1", "url": f"{site.url}/shop/one", "price": "3", "all": "One 3", "mail": "One"},
        {"id": "2", "url": f"{site.url}/shop/one", "price": None, "all": "Again", "mail": None},
    ]


async def test_a_bad_or_missing_selector_is_named_in_one_line(g, site):
    await g.nav.navigate_to_url(site.page(SHOP))
    with pytest.raises(PageError, match=r"^'li\[\[' is not a valid CSS selector$"):
        await g.dom.extract_content("li[[")
    with pytest.raises(PageError, match=r"^'#no' could not be clicked within 100 ms: nothing matches it$"):
        await g.dom.click("#no", timeout=100)
    with pytest.raises(PageError, match=r"^[^\n]*li\[\[[^\n]*$"):
        await g.dom.wait_for_selector("li[[")


async def test_a_form_is_filled_and_sent(g, site):
    site.route(lambda request: request.answer(f"<h1>{request.path}</h1>"), "/sent")
    await g.nav.navigate_to_url(site.page(FORM))
    await g.dom.fill("input", "new")
    assert await g.dom.select("select", "Large") == ["l"]
    await g.dom.press("input", "Enter")
    assert await g.title() == "/sent?q=new&size=l"


async def test_a_selector_is_waited_for(g, site):
    script = "requestAnimationFrame(() => setTimeout(() => document.body.innerHTML = '<h1>in</h1>', 100))"
    await g.nav.navigate_to_url(site.page(f"<p>out</p><script>{script}</script>"))
    await g.dom.wait_for_selector("h1")
    assert await g.dom.extract_content("body") == "in"


async def test_scrolling_goes_by_pixels_to_an_element_or_to_the_bottom(g, site):
    await g.nav.navigate_to_url(site.page("<!doctype html><h1>top</h1><div style='height: 5000px'></div>"))
    await g.dom.scroll(by=300)
    assert await g.dom.evaluate("scrollY") == 300
    await g.dom.scroll()
    assert await g.dom.evaluate("scrollY") > 4000
    await g.dom.scroll("h1")
    assert await g.dom.evaluate("scrollY") < 50


async def test_evaluate_takes_expressions_and_functions_under_a_strict_policy(g, site):
    await g.nav.navigate_to_url(site.page("", headers={"Content-Security-Policy": "default-src 'none'"}))
    hostile = {"__proto__": "'); %s \u2028 </script> \ud800"}
    assert await g.dom.evaluate("async (value) => value", hostile) == hostile
    assert await g.dom.evaluate("function (n) { return n % 4 } // comment", 6) == 2
    assert await g.dom.evaluate("[new Date(0), undefined];") == ["1970-01-01T00:00:00.000Z", None]
    assert await g.dom.evaluate("undefined") is None
    with pytest.raises(PageError, match=r"^ReferenceError: nope is not defined$"):
        await g.dom.evaluate("() => nope")


async def test_evaluate_gives_the_value_itself_where_a_library_has_changed_json(g, site):
    script = """Array.prototype.toJSON = Object.prototype.toJSON = Date.prototype.toISOString = () => 'theirs';
        Date.prototype.toJSON = JSON.stringify = () => 'theirs'"""
    await g.nav.navigate_to_url(site.page(f"<script>{script}</script>"))
    found = await g.dom.evaluate("({ all: [new Date(0), new URL('http://a.test'), { toJSON: () => 1 }] })")
    assert found == {"all": ["1970-01-01T00:00:00.000Z", "http://a.test/", 1]}
    assert await g.dom.evaluate("[].toJSON() + new Date().toJSON()") == "theirstheirs"


async def test_a_page_takes_itself_for_visible_throughout(g, site):
    script = """seen = [document.visibilityState, document.hidden, document.hasFocus()];
        for (const name of ['visibilitychange', 'blur']) addEventListener(name, () => seen.push(name))"""
    for _ in range(2):
        await g.title(site.page(f"<script>{script}</script>"))
        await g.dom.scroll()
        assert await g.dom.evaluate("seen") == ["visible", False, True]
        await g.next_item()


async def test_frames_run_for_a_script_that_only_reads(g, site):
    await g.nav.navigate_to_url(
        site.page("<script>requestAnimationFrame(() => document.title = 'x')</script>")
    )
    while await g.dom.extract_content("title") != "x":
        pass


async def test_a_screenshot_has_the_images_that_load_lazily(g, site, tmp_path):
    image = site.page(SQUARE, kind="image/svg+xml", delay=0.3)
    for loading in ("eager", "lazy"):
        await g.title(site.page(f"<img width=50 height=50 loading={loading} src='{image}?{loading}'>"))
        await g.dom.screenshot(f"shots/{loading}.png")
        await g.next_item()
    assert (tmp_path / "shots/lazy.png").read_bytes() == (tmp_path / "shots/eager.png").read_bytes()


async def test_a_screenshot_takes_the_viewport_the_page_or_an_element(g, site, tmp_path):
    await g.nav.navigate_to_url(site.page("<body style='margin: 0'><div style='width: 40px; height: 900px'>"))
    for options, size in [
        ({}, (1280, 720)),
        ({"full_page": True}, (1280, 900)),
        ({"selector": "div"}, (40, 900)),
    ]:
        saved = await g.dom.screenshot("shot.png", **options)
        png = (tmp_path / saved.path).read_bytes()
        assert (size_of(png), len(png)) == (size, saved.size)


async def test_a_download_is_saved_by_url_or_by_click_with_the_tabs_cookies(g, site, tmp_path):
    attachment = {"Content-Disposition": "attachment"}
    file = site.route(lambda request: request.answer(request.headers["Cookie"], headers=attachment))
    links = f"<a id=same href={file}>get</a> <a id=new target=_blank href={file}>get</a>"
    await g.nav.navigate_to_url(site.page(links, headers={"Set-Cookie": "who=me"}))
    for number, source in enumerate([file, "#same", "#new"]):
        assert (await g.dom.download(source, f"files/{number}")).size == 6
        assert (tmp_path / f"files/{number}").read_text() == "who=me"
    with pytest.raises(NavigationError, match="404"):
        await g.dom.download(f"{site.url}/missing", "files/missing")
    assert not (tmp_path / "files/missing").exists()


async def test_a_snapshot_masks_secrets_everywhere(g, site):
    async def snapshot(secret, escaped, quoted):
        frame = site.page(f"<p>{escaped}</p>", path="/frame")
        page = f'<p>key {escaped}</p><input value="{escaped}"><iframe src={frame}></iframe><p>plain</p>'
        with pytest.raises(NavigationError):
            await g.nav.navigate_to_url(site.page(page, status=500, path="/page") + f"?key={quoted}")
        await g.own_tab.window.frame.world.call("settle", {"loading": []})
        masking.add(secret)
        return await g.own_tab.snapshot()

    first = await snapshot("p&ss wörd/1", "p&amp;ss wörd/1", "p%26ss+w%C3%B6rd%2F1")
    assert first.url == f"{site.url}/page?key=***"
    assert '<p>key ***</p><input value="***">' in first.html
    assert "plain" in first.html
    assert size_of(first.screenshot) == (1280, 720)
    assert await snapshot(*["an0ther-key"] * 3) == first


async def test_a_spinning_page_gives_a_snapshot_of_its_url(g, site, monkeypatch):
    monkeypatch.setattr("guida_cli.pages.chromium.snapshot.SNAPSHOT_SECONDS", 0.3)
    url = site.page("<script>setTimeout(() => { while (true); }, 200)</script>")
    await g.nav.navigate_to_url(url)
    assert not (await g.dom.wait_for_dom_stable(timeout=500)).stable
    snapshot = await g.own_tab.snapshot()
    assert (snapshot.url, snapshot.screenshot) == (url, None)
