import http.client
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from playwright.async_api import async_playwright

from guida_cli.demo.shop import PRODUCTS, Behaviour, serve_shop
from guida_cli.errors import UsageError
from guida_cli.pages.chromium.locate import find_browser


@pytest.fixture
def shop():
    with serve_shop() as url:
        yield url


@pytest.fixture
async def page():
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=find_browser())
        yield await browser.new_page()
        await browser.close()


def get(shop, path):
    with closing(http.client.HTTPConnection(urlsplit(shop).netloc)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def connect(shop):
    return socket.create_connection(("127.0.0.1", urlsplit(shop).port))


def paths(behaviour):
    return [f"/product/{product.slug}" for product in PRODUCTS if product.behaviour is behaviour]


async def test_next_links_lead_through_four_pages_of_six_products(shop, page):
    shelves, url = [], shop
    while url:
        await page.goto(url)
        shelves.append(await page.eval_on_selector_all("a.product", "links => links.map((a) => a.href)"))
        url = await page.evaluate("document.querySelector('a.next')?.href")

    urls = [f"{shop}/product/{product.slug}" for product in PRODUCTS]
    assert shelves == [urls[:6], urls[6:12], urls[12:18], urls[18:]]
    assert len(set(urls)) == 24


async def test_a_browser_sees_what_the_product_list_says(shop, page):
    get(shop, *paths(Behaviour.FLAKY))
    for product in PRODUCTS:
        if product.behaviour is not Behaviour.BROKEN:
            await page.goto(f"{shop}/product/{product.slug}")
            seen = [await page.text_content(selector) for selector in ("h1", ".price", ".stock")]
            assert seen == [product.name, product.price, product.stock]


def test_scripted_pages_have_no_heading_without_javascript(shop):
    assert {"<h1>" in get(shop, path)[1] for path in paths(Behaviour.SCRIPTED)} == {False}
    assert {"<h1>" in get(shop, path)[1] for path in paths(Behaviour.PLAIN)} == {True}


def test_the_flaky_page_fails_once_in_each_shop():
    [flaky] = paths(Behaviour.FLAKY)
    for _ in range(2):
        with serve_shop() as shop, ThreadPoolExecutor(8) as clients:
            statuses = [status for status, _ in clients.map(get, [shop] * 8, [flaky] * 8)]
        assert sorted(statuses) == [200] * 7 + [500]


def test_the_broken_page_always_fails(shop):
    [broken] = paths(Behaviour.BROKEN)
    assert [get(shop, broken)[0] for _ in range(5)] == [500] * 5


@pytest.mark.parametrize("path", ["/page/0", "/page/5", "/page/two", "/product/unicorn", "/../shop.py"])
def test_other_paths_are_not_found(shop, path):
    assert get(shop, path)[0] == 404


def test_a_query_does_not_change_the_page(shop):
    assert get(shop, "/page/2?from=mail") == get(shop, "/page/2")


def test_dropped_connections_pass_in_silence(shop, capfd):
    for _ in range(20):
        with connect(shop) as client:
            reset_on_close = struct.pack("ii", 1, 0)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, reset_on_close)
            client.sendall(b"GET / HTTP/1.1\r\n")

    assert get(shop, "/")[0] == 200
    assert capfd.readouterr() == ("", "")


def test_an_idle_connection_does_not_keep_the_shop_open():
    with serve_shop() as shop:
        idle = connect(shop)
        assert get(shop, "/")[0] == 200

    with idle, pytest.raises(ConnectionRefusedError):
        connect(shop)


def test_a_port_in_use_is_named(shop):
    port = urlsplit(shop).port
    with pytest.raises(UsageError, match=f"127.0.0.1:{port}.*in use"), serve_shop(port):
        pass


def test_the_till_turns_a_crowd_away_and_says_when_to_come_back(shop):
    def charge(_):
        with closing(http.client.HTTPConnection(urlsplit(shop).netloc)) as connection:
            connection.request("POST", "/till/charge", "{}")
            response = connection.getresponse()
            return response.status, response.getheader("Retry-After")

    assert charge(0) == (200, None)
    with ThreadPoolExecutor(40) as crowd:
        assert set(crowd.map(charge, range(40))) == {(200, None), (429, "1")}
