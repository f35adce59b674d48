import asyncio
from unittest.mock import Mock

import pytest

from guida_cli.engine.reviews.viewer import Viewer
from tests.console.test_review import decisions, declare, shows

FORGER = """<h1>{name}</h1><input><script>
    dispatchEvent(new KeyboardEvent("keydown", {{key: "r"}}));
    document.body.dispatchEvent(new KeyboardEvent("keydown", {{key: "r", bubbles: true}}));
    window.guidaKey?.("r");
</script>"""
READER = """
    async def main(g):
        g.store.put("out", g.input["name"], await (await g.page()).input_value("input"))
        g.queue.commit()
"""


async def page_of(user):
    tab = user.app.review.current.viewer.tab
    return await tab.playwright_page(tab.window)


@pytest.mark.usefixtures("display")
@pytest.mark.long
def test_pages_load_ahead_and_take_the_reviewers_keys_but_not_their_own(project, review, site):
    urls = {name: site.page(FORGER.format(name=name)) for name in "abc"} | {"d": "file:///etc/hostname"}
    project.write("read.py", READER)
    declare(project, "", script="read.py", tabs=2)
    project.enqueue([{"name": name, "url": url} for name, url in urls.items()], key_field="name")

    async def act(user):
        await user.sees(shows("a"), "#1 #2 ←")
        assert [len(site.asked_for(urls[name])) for name in "abc"] == [1, 1, 0]
        first = await page_of(user)
        await first.keyboard.press("a")
        await user.sees(shows("b"), "#2 #3 ←")
        assert [len(site.asked_for(urls[name])) for name in "abc"] == [1, 1, 1]
        await first.wait_for_url(urls["c"])
        await first.keyboard.press("r")
        await user.sees(shows("c"))
        await user.press("left", shows("b"))
        await (await page_of(user)).locator("input").press_sequentially("rare")
        await user.press("s", shows("c"), "#3 #4 !")
        await (await page_of(user)).close()
        await user.press("@")
        await user.until(lambda: len(site.asked_for(urls["c"])) == 2)
        await user.press("right", shows("d"), "only URLs that start with http")
        assert user.app.review.current.viewer.tab.url == "about:blank"

    review(act, pages=True)
    assert decisions(project) == [("a", "Approve", False), ("b", "Send", False)]
    assert project.results() == {"b": "rare"}


@pytest.mark.usefixtures("display")
def test_a_page_that_hangs_holds_up_no_decision(project, review, site):
    stuck, fine = site.route(lambda request: request.pause()), site.page("<h1>fine</h1>")
    declare(project, "", tabs=1)
    project.enqueue([{"name": "a", "url": stuck}, {"name": "b", "url": fine}], key_field="name")

    async def act(user):
        await user.until(lambda: site.asked_for(stuck))
        await user.press("a", shows("b"))
        await asyncio.wait_for(user.app.review.current.viewer.loaded(), 25)
        assert await (await page_of(user)).inner_text("h1") == "fine"

    review(act, pages=True)


async def test_a_window_that_hangs_is_replaced_and_then_reported(monkeypatch):
    monkeypatch.setattr("guida_cli.engine.reviews.viewer._READY_SECONDS", 0.01)
    discards = []

    class FrozenTab:
        async def finish(self, *, discard):
            discards.append(discard)
            await asyncio.Event().wait()

    viewer = Viewer(FrozenTab(), Mock())
    viewer.show("http://127.0.0.1/")
    await viewer.loaded()
    assert discards == [False, True]
    assert (viewer.loading, viewer.trouble) == (False, "the browser does not answer")


@pytest.mark.skipif("sys.platform != 'linux'")
def test_with_no_display_a_review_works_on_payloads_and_scripts_still_get_a_tab(
    project, review, site, monkeypatch
):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    url = site.page("<h1>Kettle</h1>")
    project.write(
        "read.py",
        """
        async def main(g):
            await g.nav.navigate_to_url(g.input["url"])
            g.store.put("out", "title", await g.dom.extract_content("h1"))
            g.queue.commit()
        """,
    )
    declare(project, "", script="read.py")
    project.enqueue([{"name": "a", "url": url}])

    async def act(user):
        await user.sees(shows("a"), "Pages do not open")
        assert site.asked_for(url) == []
        await user.press("s", "#1 is done")

    review(act, pages=True)
    assert project.results() == {"title": "Kettle"}
