"""What a script sees of a page with no JavaScript: the same in the browser and with `render: "http"`."""

import gzip
import socket

import pytest

from guida_cli.errors import PermanentError
from guida_cli.network.errors import NavigationError
from guida_cli.pages.errors import PageError

pytestmark = [
    pytest.mark.asyncio(loop_scope="module"),
    pytest.mark.parametrize("render", ["browser", "http"]),
]


@pytest.fixture
def g(pool, render):
    return pool(render=render)[0]


def redirect(to, status=302, **headers):
    return lambda request: request.answer("", status, headers={"Location": to, **headers})


async def test_text_and_attributes_are_read(g, site):
    await g.nav.navigate_to_url(
        site.page(
            "<!doctype html><title> A &amp; B </title><h1>\xa0 Caf&eacute; <b>au</b>\r\n lait<!-- no --> </h1>"
            "<table><tr><td>1<td>2</table><p>one<p>two<br>three<pre>\nkept\n  so</pre><i></i>"
            "<template><p>unused</p></template><noscript><p>off</p></noscript>"
            "<input disabled VALUE='a &lt; b'><svg viewBox='0 0 1 1'></svg><div>a<style>b</style></div>"
        )
    )
    texts = {"title": "A & B", "h1": "Café au lait", "pre": "kept\n  so", "i": "", "div": "a", "h2": None}
    assert {selector: await g.dom.extract_content(selector) for selector in texts} == texts
    assert await g.dom.extract_all("table > tbody > tr > td") == ["1", "2"]
    assert await g.dom.extract_all("p") == ["one", "two\nthree"]
    assert await g.dom.extract_all("td:last-child, td, p:has(br)") == ["1", "2", "two\nthree"]
    names = ["disabled", "value", "VALUE", "name"]
    assert [await g.dom.extract_attribute("input", name) for name in names] == ["", "a < b", "a < b", None]
    assert await g.dom.extract_attribute("svg", "viewBox") == "0 0 1 1"
    with pytest.raises(PageError, match=r"'p\[=' is not a valid CSS selector"):
        await g.dom.extract_content("p[=")


async def test_links_and_records_are_absolute(g, site):
    hrefs = ["a b", " ../up\n", "?q=é", "#top", "//EXAMPLE.test:80/x", "http://bücher.test", "a b", "\\back"]
    dropped = ["mailto:a@example.test", "javascript:void 0", "http://["]
    links = "".join(f'<a href="{href}">x</a>' for href in hrefs + dropped)
    rows = "<ul><li id=a><b>A</b><img src=a.png><ul><li><b>inner</b></ul><li id=b></ul>"
    await g.nav.navigate_to_url(site.page(f"<base href=/shop/list/><nav>{links}</nav>{rows}"))
    base = f"{site.url}/shop/list/"
    assert await g.dom.extract_links("nav") == [
        f"{base}a%20b",
        f"{site.url}/shop/up",
        f"{base}?q=%C3%A9",
        base,
        "http://example.test/x",
        "http://xn--bcher-kva.test/",
        f"{site.url}/back",
    ]
    fields = {"id": "@id", "name": ":scope > b", "picture": "img@src", "below": "li"}
    assert await g.dom.extract_records("body > ul > li", fields) == [
        {"id": "a", "name": "A", "picture": f"{base}a.png", "below": "inner"},
        {"id": "b", "name": None, "picture": None, "below": None},
    ]


@pytest.mark.parametrize(
    ("kind", "head", "codec", "text"),
    [
        ("text/html; charset=ISO-8859-1", "", "cp1252", "Größe 5 €"),
        ("text/html", "<meta charset=shift_jis>", "cp932", "日本語①"),
        ("text/html", "<meta http-equiv=content-type content='text/html; charset=koi8-r'>", "koi8-r", "Цена"),
        ("text/html; charset=utf-8", "<meta charset=windows-1252>", "utf-8", "Größe"),
        ("text/html; charset=windows-1252", "", "utf-8-sig", "Größe"),
        ("text/html", "", "utf-16", "Größe"),
        ("text/html; charset=nonsense", "<meta charset=gb2312>", "gbk", "价格"),
        ("text/html", "", "cp1252", "Die Größe der Tür, für fünf Bücher"),
    ],
)
async def test_encodings(g, site, kind, head, codec, text):
    assert await g.title(site.page(f"{head}<h1>{text}</h1>".encode(codec), kind=kind)) == text


async def test_other_kinds_of_answer(g, site):
    assert (
        await g.title(site.page(gzip.compress(b"<h1>small"), headers={"Content-Encoding": "gzip"})) == "small"
    )
    assert await g.title(site.page("<html><h1>untyped", kind=None)) == "untyped"
    await g.nav.navigate_to_url(site.page('{"a": "<b>"}', kind="application/json"))
    assert await g.dom.extract_content("pre") == '{"a": "<b>"}'
    await g.nav.navigate_to_url(site.page("<rss><link>x</link><t><![CDATA[<y>]]></t></rss>", kind="text/xml"))
    assert await g.dom.extract_all("rss > link, rss > t") == ["x", "<y>"]
    with pytest.raises(PermanentError, match="it is a download, not a page"):
        await g.nav.navigate_to_url(site.page("a,b", kind="text/csv"))


async def test_redirects_refreshes_and_history(g, site):
    end = site.page("<h1>end", path="/shop/end")
    start = site.route(redirect(site.route(redirect("end", 308), "/shop/middle"), 301))
    visit = await g.nav.navigate_to_url(f"{start}#part")
    assert (visit.url, visit.status) == (f"{end}#part", 200)
    await g.nav.navigate_to_url(site.page("<h1>second"))
    assert (await g.nav.back()).url == f"{end}#part"
    assert (await g.nav.reload()).status == 200 and await g.title() == "end"
    assert await g.title(site.page("<meta http-equiv=Refresh content='0; URL=/shop/end'><h1>moved")) == "end"
    assert await g.title(site.page("<h1>moved", headers={"Refresh": f"0;url={end}"})) == "end"
    await g.next_item()
    assert await g.dom.extract_content("h1") is None
    with pytest.raises(PageError, match="no page to go back to"):
        await g.nav.back()


@pytest.mark.parametrize(("isolation", "later"), [("shared", "a=1 2"), ("item", None)])
async def test_cookies(pool, site, render, isolation, later):
    one, other = pool(2, render=render, isolation=isolation)
    inside, outside = site.page("", path="/in/page"), site.page("", path="/out")
    await one.item(site.route(redirect(inside, **{"Set-Cookie": "a=1 2; Path=/in"})))
    await other.item(inside)
    await one.item(outside)
    assert [r.headers["Cookie"] for r in site.asked_for(inside) + site.asked_for(outside)] == [
        "a=1 2",
        later,
        None,
    ]


async def test_options_and_downloads(pool, site, render, tmp_path):
    [g] = pool(render=render, user_agent="crawler/1", locale="de-DE", robots=True)
    site.page("User-agent: *\nDisallow: /private", path="/robots.txt", kind="text/plain")
    file = site.page("a,b", kind="text/csv")
    page = site.page(f"<a href={file}>list</a>")
    await g.nav.navigate_to_url(page)
    [request] = site.asked_for(page)
    assert request.headers["User-Agent"] == "crawler/1" and request.headers["Accept-Language"].startswith(
        "de-DE"
    )
    for source, name in [(file, "1.csv"), ("a", "in/2.csv")]:
        await g.dom.download(source, name)
        assert (tmp_path / name).read_text() == "a,b"
    with pytest.raises(PermanentError, match=r"robots\.txt disallows"):
        await g.nav.navigate_to_url(site.route(redirect(site.page("<h1>no", path="/private"))))
    assert await g.dom.extract_content("h1") is None


async def test_a_failure_is_an_error_and_leaves_nothing_to_read(g, site):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        closed = f"http://127.0.0.1:{unused.getsockname()[1]}/"

    def cut_short(request):
        request.begin(headers={"Content-Length": 99999})
        request.write("<h1>half")

    failures = [
        (site.page("<h1>gone", status=404), "answered 404 Not Found", True),
        (site.page("<h1>oops", status=500), "answered 500 Internal Server Error", False),
        (closed, "net::ERR_CONNECTION_REFUSED", False),
        (site.route(lambda request: request.drop()), "net::ERR_EMPTY_RESPONSE", False),
        (site.route(cut_short), "net::ERR_CONTENT_LENGTH_MISMATCH", False),
        (site.route(redirect("/round"), "/round"), "net::ERR_TOO_MANY_REDIRECTS", False),
        (site.route(redirect("file:///nothing")), "net::ERR_UNSAFE_REDIRECT", True),
        ("file:///nothing", "only URLs that start with http", True),
    ]
    for url, words, permanent in failures:
        await g.title(site.page("<h1>good"))
        with pytest.raises(NavigationError, match=words) as raised:
            await g.title(url)
        assert isinstance(raised.value, PermanentError) == permanent, url
        assert await g.dom.extract_content("h1") is None, url
    with pytest.raises(NavigationError, match="did not load within 200 ms"):
        await g.nav.navigate_to_url(site.page("late", delay=30), timeout=200)
    visit = await g.nav.navigate_to_url(failures[0][0], allow_error_status=True)
    assert (visit.status, await g.title()) == (404, "gone")
    with pytest.raises(PageError, match="'h2' was not attached within 50 ms"):
        await g.dom.wait_for_selector("h2", timeout=50)
