"""The same answers, odd ones included, go to Chromium, to `render: "http"` and to `g.http`. All must agree."""

import gzip
import re
import zlib

import pytest

from guida_cli.network.errors import NavigationError
from tests.pages.chromium.conftest import chromium, pool  # noqa: F401

pytestmark = pytest.mark.asyncio(loop_scope="module")

OK = b"<h1>ok</h1>"
PACKED = gzip.compress(OK)
BROTLI = bytes.fromhex("0b05803c68313e6f6b3c2f68313e03")


def raw(*headers, body=OK, status="HTTP/1.1 200 OK", end="\r\n", length=True):
    lines = [status, "Connection: close", *headers, *([f"Content-Length: {len(body)}"] if length else [])]
    if not any(header.startswith("Content-Type") for header in headers):
        lines.append("Content-Type: text/html; charset=utf-8")
    return (end.join(lines) + 2 * end).encode("latin1") + body


def redirect(location, *cookies, status=302):
    return raw(
        f"Location: {location}", *(f"Set-Cookie: {one}" for one in cookies), status=f"HTTP/1.1 {status} Go"
    )


ANSWERS = {
    "x-gzip": raw("Content-Encoding: x-gzip", body=PACKED),
    "gzip twice": raw("Content-Encoding: gzip, gzip", body=gzip.compress(PACKED)),
    "text after gzip": raw("Content-Encoding: gzip", body=PACKED + b"\n<!-- cached -->"),
    "gzip cut short": raw("Content-Encoding: gzip", "Content-Length: 999", body=PACKED[:20], length=False),
    "not gzip": raw("Content-Encoding: gzip"),
    "raw deflate": raw("Content-Encoding: deflate", body=zlib.compress(OK)[2:-4]),
    "brotli": raw("Content-Encoding: br", body=BROTLI),
    "unknown coding": raw("Content-Encoding: UTF-8"),
    "length twice": raw(f"Content-Length: {len(OK)}"),
    "two lengths": raw("Content-Length: 5"),
    "no length": raw(length=False),
    "too short": raw("Content-Length: 99", length=False),
    "chunks and a trailer": raw(
        "Transfer-Encoding: chunked", body=b"b;x=1\r\n" + OK + b"\r\n0\r\nX: 1\r\n\r\n", length=False
    ),
    "chunks cut short": raw("Transfer-Encoding: chunked", body=b"b\r\n" + OK + b"\r\n", length=False),
    "space in a name": raw("X Served By: web1", "X-Other : 1"),
    "folded header": raw("X-Long: a", " b"),
    "150 headers": raw(*(f"Link: </{n}>" for n in range(150))),
    "long header": raw("X-Tags: " + "a" * 80_000),
    "bare line feeds": raw(end="\n"),
    "no reason": raw(status="HTTP/1.0 200"),
    "early hints": b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + raw(),
    "two types": raw("Content-Type: text/plain", "Content-Type: text/html"),
    "charset in meta": raw(
        "Content-Type: text/html", body="<meta charset=koi8-r><h1>Цена</h1>".encode("koi8-r")
    ),
    "byte order mark": raw(
        "Content-Type: text/html; charset=latin1", body="<h1>Größe</h1>".encode("utf-8-sig")
    ),
    "spaces in a location": redirect("/echo/a b?c=d e"),
    "UTF-8 in a location": redirect("/echo/é?é".encode().decode("latin1")),
    "Latin-1 in a location": redirect("/echo/\xe9"),
    "backslashes and dots": redirect("\\echo\\a\\..\\%2e\\b"),
    "location with no host": redirect("http:/echo/a", status=301),
    "signed location": redirect("/echo/a%2Fb%2fc?sig=%3a%2F%7e+~'"),
    "redirect with no location": raw(status="HTTP/1.1 302 Found"),
    "location on a success": raw("Location: /echo", status="HTTP/1.1 201 Created"),
    "odd cookies": redirect(
        "/echo", 'q="a:1"', 'j={"a":"b c"}', "a[b]=1", "bare", " s = t ", "e=", "u=\xc3\xa9"
    ),
    "large cookies": redirect("/echo", *(f"part{n}={'x' * 3500}" for n in range(3)), "huge=" + "x" * 5000),
    "two of one name": redirect("/echo/in", "id=root; Path=/", "id=in; Path=/echo", "id=no; Path=/ech"),
    "secure on loopback": redirect(
        "/echo", "a=1; Secure", "__Host-b=2; Secure; Path=/", "__Secure-c=3", "d=4; SameSite=None"
    ),
    "expiry": redirect(
        "/echo",
        "a=1; Max-Age=0",
        "b=2; Expires=Thu, 01-Jan-1970 00:00:01 GMT",
        "c=3; Expires=never",
        "d=4",
        "d=; Max-Age=-1",
        "e=5; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:01 GMT",
        "f=6; Expires=Friday, 31-Dec-60 23:59:59 GMT",
    ),
    "domains": redirect("/echo", "a=1; Domain=127.0.0.1", "b=2; Domain=0.0.1", "c=3; Domain=other.test"),
}


def echo(request):
    cookies = re.sub("x{99,}", lambda long: str(len(long[0])), request.headers["Cookie"] or "")
    request.answer(f"<h1>{request.path} {cookies}</h1>".encode("latin1"))


async def outcome(read):
    try:
        return await read
    except NavigationError:
        return "an error"


async def by_request(g, url):
    return re.search("<h1>(.*)</h1>", (await g.http.get(url)).body)[1].strip()


async def test_the_client_reads_each_answer_as_chromium_does(pool, site):  # noqa: F811
    site.routes = Routes()
    [browser], [plain] = pool(), pool(render="http", isolation="item")
    differences = {}
    for name, answer in ANSWERS.items():
        url = site.route(lambda request, answer=answer: request.write(answer), f"/{len(site.routes)}")
        expected = await outcome(browser.title(url))
        profile = browser.own_tab.window.profile
        await profile.process.devtools.send("Storage.clearCookies", {"browserContextId": profile.id})
        got = [await outcome(plain.item(url)), await outcome(by_request(plain, url))]
        await plain.next_item()
        if got != [expected] * 2:
            differences[name] = expected, *got
    assert differences == {}


async def test_a_url_is_sent_as_chromium_sends_it(pool, site):  # noqa: F811
    site.routes = Routes()
    [browser], [plain] = pool(), pool(render="http")
    for end in ["/a%2Fb?sig=%3A%2f+%7E", "/x/../y/./é?é='\"<>", "//a;b=c?", "/%zz{}`?[]|^#part"]:
        url = f"{site.url}/echo{end}"
        site.requests.clear()
        for call in (browser.item, plain.item, plain.http.get):
            await call(url)
        assert [request.path for request in site.requests] == [site.requests[0].path] * 3


async def test_a_user_in_the_url_signs_in_both_ways(pool, site):  # noqa: F811
    def guarded(request):
        is_known = request.headers["Authorization"] == "Basic YWRhOnBAc3M="
        request.answer("<h1>in", 200 if is_known else 401, headers={"WWW-Authenticate": "Basic realm=x"})

    start = site.page("", status=302, headers={"Location": site.route(guarded).removeprefix(site.url)})
    for render in ("browser", "http"):
        assert await pool(render=render)[0].item(start.replace("//", "//ada:p%40ss@")) == "in"


class Routes(dict):
    def get(self, path, default):
        return echo if path.startswith("/echo") else super().get(path, default)
