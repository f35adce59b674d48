"""What goes out for one `g.http` request, and what its reply says of that."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest

from guida_cli.config.browser import BrowserOptions
from guida_cli.errors import GuidaError
from guida_cli.network.client import Client
from guida_cli.network.errors import NavigationError
from guida_cli.network.identity import Identity
from guida_cli.network.messages import Request
from guida_cli.network.redirects import keeps_headers
from guida_cli.network.urls import check_url
from guida_cli.scripting.api import http as api

HEADERS = {"X-Api-Key": "k", "Authorization": "Bearer k", "Cookie": "k=k", "Content-Type": "text/xml"}


@asynccontextmanager
async def client(**options):
    identity = Identity(BrowserOptions(**options))

    async def request(method, url, headers, body, seconds):
        return await api.send(Client(identity), Request(method, check_url(url), headers, body), seconds)

    try:
        yield request
    finally:
        await identity.close()


async def send(method, url, headers=None, seconds=30, **options):
    async with client(**options) as http:
        return await http(method, url, headers or {}, b"<a/>", seconds)


def facts(reply):
    return reply.status, reply.connected, reply.redirected


def redirect(site, status, target):
    return site.page("", status=status, headers={"Location": target})


def kept_open(request):
    request.answer("", headers={"Connection": "keep-alive"})


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    ("method", "times"), [("PUT", 1), ("DELETE", 1), ("POST", 1), ("PATCH", 1), ("GET", 2)]
)
@pytest.mark.parametrize("body", [b"x", None])
async def test_only_a_safe_method_is_sent_again_after_a_hang_up(site, method, times, body):
    url = site.route(lambda request: request.drop())
    async with client() as http:
        await http("GET", site.route(kept_open), {}, None, 30)
        assert facts(await http(method, url, {}, None if method == "GET" else body, 30)) == (
            None,
            True,
            False,
        )
    assert len(site.requests) == 1 + times


async def test_a_hang_up_behind_a_redirect_is_not_sent_again_and_the_first_hop_counts(site, closed_port):
    url = site.route(lambda request: request.drop())
    assert facts(await send("PUT", redirect(site, 307, url))) == (None, True, True)
    assert len(site.requests) == 2
    assert facts(await send("POST", redirect(site, 303, closed_port))) == (None, True, True)


@pytest.mark.parametrize(
    ("method", "status", "then"),
    [
        *(("POST", status, ("GET", b"", None)) for status in (301, 302, 303)),
        *(("POST", status, ("POST", b"<a/>", "text/xml")) for status in (307, 308)),
        ("PUT", 302, ("PUT", b"<a/>", "text/xml")),
        ("DELETE", 303, ("GET", b"", None)),
    ],
)
async def test_a_redirect_repeats_a_body_only_if_it_asks_for_that(site, method, status, then):
    site.page("", path="/next")
    assert facts(await send(method, redirect(site, status, "/next"), HEADERS)) == (200, True, True)
    [_, last] = site.requests
    assert (last.command, last.body, last.headers["Content-Type"]) == then
    assert last.headers["X-Api-Key"] == "k"


async def test_headers_stay_with_their_origin_and_do_not_return_from_another(site, elsewhere):
    url = redirect(site, 307, redirect(elsewhere, 307, site.page("")))
    await send("POST", url, HEADERS | {"User-Agent": "script"}, user_agent="pool")
    for later in (elsewhere.requests[0], site.requests[1]):
        assert [later.headers[name] for name in HEADERS] == [None, None, None, "text/xml"]
        assert later.headers["User-Agent"] == "pool"


async def test_a_user_in_the_url_stays_with_its_origin(site, elsewhere):
    url = redirect(site, 302, redirect(site, 302, elsewhere.page("")))
    await send("GET", url.replace("//", "//a:b@"))
    seen = [request.headers["Authorization"] for request in site.requests + elsewhere.requests]
    assert seen == ["Basic YTpi", "Basic YTpi", None]


async def test_an_origin_is_a_scheme_a_host_and_a_port_but_may_move_to_https():
    assert keeps_headers("http://a.test/1", "http://A.test:80/2")
    assert keeps_headers("http://a.test/", "https://a.test/")
    for other in ("http://a.test/", "https://b.a.test/", "https://a.test:8443/"):
        assert not keeps_headers("https://a.test/", other)


@pytest.mark.parametrize("target", ["/loop", "ftp://127.0.0.1/", "http://[/"])
async def test_a_redirect_that_leads_nowhere_is_an_error(site, target):
    with pytest.raises(NavigationError, match=r"ERR_TOO_MANY_REDIRECTS|ERR_(UNSAFE|INVALID)_REDIRECT"):
        raise (
            await send("GET", site.page("", path="/loop", status=302, headers={"Location": target}))
        ).result


async def test_a_request_that_had_no_connection_says_so(site, closed_port):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        replies = {
            "refused": await send("POST", closed_port),
            "DNS": await send("POST", "http://never-looked-up.onion/"),
            "TLS": await send("POST", site.url.replace("http", "https")),
            "timeout": await send("POST", f"https://127.0.0.1:{silent.getsockname()[1]}", seconds=0.1),
            "no proxy": await send("POST", site.url, proxy=closed_port),
            "no tunnel": await send("POST", closed_port.replace("http", "https"), proxy=site.url),
        }
    assert {why: facts(reply) for why, reply in replies.items()} == dict.fromkeys(
        replies, (None, False, False)
    )


async def test_a_request_that_gets_no_answer_in_time_was_connected(site):
    url = site.route(lambda request: request.pause())
    assert facts(await send("POST", url, seconds=0.3)) == (None, True, False)


@pytest.mark.parametrize(
    ("method", "url", "headers"),
    [
        ("PO ST", "http://a.test", {}),
        ("POST", "http://a.test", {"X Key": "k"}),
        ("POST", "http://a.test", {"X-Key": "k\n"}),
        ("POST", "http://a:b@a.test", {"Authorization": "k"}),
    ],
)
async def test_a_request_that_cannot_be_sent_is_refused_beforehand(method, url, headers):
    with pytest.raises(GuidaError):
        api.check_request(Request(method, url, headers))


async def test_a_connection_is_used_again_but_not_once_a_server_may_be_closing_it(site):
    url = site.route(kept_open)
    async with client() as http:
        for idle in (0, 0, 1.5):
            await asyncio.sleep(idle)
            await http("POST", url, {}, b"x", 30)
    first, second, third = (request.client_address for request in site.requests)
    assert first == second != third
