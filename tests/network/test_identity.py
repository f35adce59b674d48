"""Tabs, `g.http`, downloads, robots.txt and probes have one set of cookies, one proxy and one trust."""

import asyncio
import ssl
import subprocess
from contextlib import closing, suppress
from urllib.parse import urlsplit

import pytest

from guida_cli.config.browser import BrowserOptions
from guida_cli.errors import UsageError
from guida_cli.network import cookies
from guida_cli.network.client import Client
from guida_cli.network.errors import NavigationError
from guida_cli.network.identity import Identity
from guida_cli.network.jar import Jar
from tests.pages.chromium.conftest import chromium, pool  # noqa: F401
from tests.pages.chromium.site import Site

# ruff: noqa: F811
pytestmark = pytest.mark.asyncio(loop_scope="module")
both_modes = pytest.mark.parametrize("render", ["browser", "http"])

EVERY_WAY = ["/robots.txt", "/page", "/request", "/file", "/probe"]


async def go_every_way(g, url):
    assert await g.title(f"{url}/page") == "in"
    assert (await g.http.get(f"{url}/request")).ok
    await g.dom.download(f"{url}/file", "file")
    assert await Client(g.own_tab.identity).status_of(f"{url}/probe", 10) == 200


def open_every_way(site):
    for path in EVERY_WAY:
        site.page("<h1>in", path=path)


def paths_at(site):
    return [path for request in site.requests if (path := urlsplit(request.path).path) != "/favicon.ico"]


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    """A private CA, and a certificate from it for 127.0.0.1."""
    folder = tmp_path_factory.mktemp("ca")
    new = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false"
    for name, more in [("ca", ""), ("other", ""), ("site", leaf)]:
        command = f"{new} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def secure_site(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(authority / "site.pem", authority / "site.key")
    with closing(Site(context)) as site:
        open_every_way(site)
        yield site


@both_modes
async def test_cookies_pass_between_tabs_and_requests(pool, site, render):
    one, other = pool(2, render=render)
    who = site.route(lambda request: request.answer(f"<h1>{request.headers['Cookie']}</h1>"))
    await one.http.get(site.page("", headers={"Set-Cookie": "a=1; HttpOnly"}))
    assert await other.title(who) == "a=1"
    await other.title(site.page("", headers={"Set-Cookie": "b=2"}))
    assert (await one.http.get(who, headers={"Cookie": "a=own"})).body == "<h1>b=2; a=own</h1>"
    await other.title(site.page("", headers={"Set-Cookie": "a=; Max-Age=0"}))
    assert (await one.http.get(who)).body == "<h1>b=2</h1>"
    await one.http.get(site.page("", headers={"Set-Cookie": "b=; Max-Age=0"}))
    assert await other.title(who) == "None"
    assert len({request.headers["User-Agent"] for request in site.asked_for(who)}) == 1


async def test_a_cookie_outlasts_thousands_of_other_hosts_and_none_is_set_for_a_public_suffix():
    jar = Jar()
    jar.receive("https://www.shop.co.uk/", ["a=1; Domain=shop.co.uk", "b=2; Domain=co.uk", "c=3"])
    for number in range(5000):
        jar.receive(f"https://host{number}.test/", ["x=1", "y=2"])
    urls = [
        "https://www.shop.co.uk/",
        "https://api.shop.co.uk/",
        "https://other.co.uk/",
        "https://myshop.co.uk/",
    ]
    assert [*map(jar.header_for, urls)] == ["c=3; a=1", "a=1", "", ""]
    assert cookies.parse("a=1; Secure", urlsplit("http://shop.test/")) is None


@both_modes
async def test_the_environments_proxy_is_used_every_way(pool, site, elsewhere, monkeypatch, render):
    open_every_way(elsewhere)
    open_every_way(site)
    monkeypatch.setenv("http_proxy", elsewhere.url)
    monkeypatch.setenv("no_proxy", "<-loopback>, .example.test")
    await go_every_way(pool(render=render, robots=True)[0], site.url)
    assert (paths_at(elsewhere), paths_at(site)) == (EVERY_WAY, [])
    monkeypatch.setenv("no_proxy", ".example.test")
    await go_every_way(pool(render=render, robots=True)[0], site.url)
    assert paths_at(site) == EVERY_WAY


@both_modes
async def test_a_socks_proxy_is_used_every_way_and_resolves_names(pool, site, render):
    async def pipe(reader, writer):
        with suppress(ConnectionError), closing(writer):
            while data := await reader.read(65536):
                writer.write(data)

    async def socks(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\5\0")
        names.add((await reader.readexactly((await reader.readexactly(5))[4] + 2))[:-2])
        writer.write(b"\5\0\0\1" + bytes(6))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", site.server_port)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    names = set()
    open_every_way(site)
    with closing(await asyncio.start_server(socks, "127.0.0.1", 0)) as proxy:
        [g] = pool(
            render=render, robots=True, proxy=f"socks5://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        )
        await go_every_way(g, "http://shop.localhost")
    assert (paths_at(site), names) == (EVERY_WAY, {b"shop.localhost"})


@both_modes
async def test_a_private_ca_is_trusted_every_way_and_only_for_its_names(pool, secure_site, authority, render):
    [g] = pool(render=render, robots=True, ca=str(authority / "ca.pem"))
    await go_every_way(g, secure_site.url)
    assert paths_at(secure_site) == EVERY_WAY
    misnamed = secure_site.url.replace("127.0.0.1", "localhost")
    await go_every_way(pool(render=render, insecure=True)[0], misnamed)
    for url, options in [(secure_site.url, {}), (misnamed, {"ca": str(authority / "ca.pem")})]:
        [g] = pool(render=render, **options)
        for call in (g.nav.navigate_to_url, g.http.get):
            with pytest.raises(NavigationError, match=r"ERR_CERT_.*browser\.ca"):
                await call(f"{url}/page")
    with pytest.raises(UsageError, match="holds no certificate"):
        Identity(BrowserOptions(ca=str(authority / "ca.key")))


@both_modes
async def test_headers_go_only_to_the_items_own_origin(pool, site, elsewhere, monkeypatch, render):
    monkeypatch.setenv("SHOP_KEY", "k3y-0f-the-sh0p")
    [g] = pool(render=render, headers={"x-key": "Bearer ${env('SHOP_KEY')}"})
    away = site.page("", status=302, headers={"Location": elsewhere.page("")})
    await g.title(site.page(f"<img src={site.page('')}><img src={elsewhere.page('')}><img src={away}>"))
    for url in (away, elsewhere.page("")):
        await g.title(url)
        await g.http.get(url)
    assert {request.headers["X-Key"] for request in site.requests} == {"Bearer k3y-0f-the-sh0p"}
    assert {request.headers["X-Key"] for request in elsewhere.requests} == {None}


async def test_blocked_urls_are_not_loaded(pool, site):
    [g] = pool(block=["/ads/*", "*.woff2", "tracker"])
    paths = ["/ads/a.png", "/b.woff2?v=1", "/c?from=tracker", "/kept/ads/d"]
    await g.title(site.page("".join(f"<img src={path}>" for path in paths), path="/page"))
    assert paths_at(site) == ["/page", "/kept/ads/d"]


@both_modes
async def test_what_robots_txt_disallows_is_never_requested(pool, site, render):
    [g] = pool(render=render, robots=True)
    site.page("User-agent: *\nDisallow: /private", path="/robots.txt", kind="text/plain")
    moved = site.page("", status=302, headers={"Location": "/private/1"}, path="/moved")
    for url in (f"{site.url}/x/../private/2", f"{site.url}/%70rivate", moved):
        for call in (g.nav.navigate_to_url, g.http.get, lambda url: g.dom.download(url, "file")):
            with pytest.raises(NavigationError, match=r"robots\.txt disallows"):
                await call(url)
    assert set(paths_at(site)) == {"/robots.txt", "/moved"}
