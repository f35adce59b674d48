"""Headers that a script sets for a tab do not follow a redirect to another origin."""

import pytest

from guida_cli.config.browser import BrowserOptions
from guida_cli.network.identity import Identity
from guida_cli.pages.chromium.browser import Chromium
from tests.pages.chromium.worker import Worker

CORS = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*"}


@pytest.fixture
async def tabs():
    chromium = Chromium()
    yield chromium.tabs(Identity(BrowserOptions()), count=2)
    await chromium.close()


@pytest.mark.parametrize("owner", ["page", "context"])
async def test_a_tabs_headers_stay_with_their_origin(tabs, site, elsewhere, tmp_path, owner):
    def redirect(server, target, path):
        def answer(request):
            request.answer(
                "", 204 if request.command == "OPTIONS" else 302, headers={"Location": target} | CORS
            )

        return server.route(answer, path)

    def keys(server, path):
        return [
            request.headers["X-Api-Key"] for request in server.asked_for(path) if request.command == "GET"
        ]

    end = elsewhere.page("<h1>end</h1>", path="/end", headers=CORS)
    start = redirect(site, redirect(site, redirect(elsewhere, end, "/away"), "/home"), "/start")
    g = Worker(tabs.tab(0), tmp_path)
    await g.title(site.page("<h1>in</h1>", headers={"Set-Cookie": "id=7"}))
    page = await g.own_tab.page()
    await (page if owner == "page" else page.context).set_extra_http_headers({"X-Api-Key": "k"})
    await g.dom.evaluate(f"fetch('{start}')")
    assert await g.title(start) == "end"
    if owner == "context":
        assert await Worker(tabs.tab(1)).title(start) == "end"
        await g.dom.download(start, "file")
        assert (tmp_path / "file").read_text() == "<h1>end</h1>"
    times = 4 if owner == "context" else 2
    assert keys(site, "/start") == keys(site, "/home") == ["k"] * times
    assert keys(elsewhere, "/away") == keys(elsewhere, "/end") == [None] * times
    assert elsewhere.asked_for("/end")[-1].headers["Cookie"] == "id=7"
