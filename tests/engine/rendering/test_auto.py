import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guida_cli.rules.crawls import page_kinds
from tests.engine.crawls.site import page
from tests.engine.rendering.conftest import SCRIPT
from tests.harness import both_stores_long, until

PRICE = """
async def main(g):
    await g.nav.navigate_to_url(g.input["url"])
    await g.dom.wait_for_dom_stable()
    price = await g.dom.extract_content(".price")
    g.store.put("out", g.input["n"], price)
    g.queue.commit()
"""
PRICE_JS = """
async function main() {
  await g.nav.navigateToUrl(g.input.url);
  await g.dom.waitForDomStable();
  let price;
  try { price = await g.dom.extractContent(".price"); } catch { price = "caught"; }
  g.store.put("out", g.input.n, price);
  g.queue.commit();
}
"""
# One script for the whole shop. It mends any price that is not the page's own number.
SHOP = """addEventListener("DOMContentLoaded", () => {
  const price = document.querySelector(".price"), n = location.pathname.split("/").pop();
  if (price && price.textContent !== `$${n}`) setTimeout(() => price.textContent = `$${n}`, 5);
})"""


def product(price, attributes="", more=""):
    return page("Tea", body=f'<script src="/shop.js"></script><p class="price"{attributes}>{price}</p>{more}')


def shop(project, site, html, count, script=PRICE, name="a.py", **fields):
    site.pages["/shop.js"] = 200, SHOP, SCRIPT
    site.otherwise = lambda path: html(int(found[1])) if (found := re.fullmatch(r"/p/(\d+)", path)) else 404
    project.pool(name, script, browser={"render": "auto"}, **{"concurrency": 3, "maxRetries": 0} | fields)
    project.enqueue([{"url": f"{site.url}/p/{n}", "n": n} for n in range(count)])


def drained(project, count):
    [account] = project.drain()["queues"]
    assert project.results() == {str(n): f"${n}" for n in range(count)} and account["done"] == count
    return account["rendering"]


def test_a_static_kind_is_fetched_and_remembered(project, site):
    shop(project, site, lambda n: product(f"${n}"), 60)
    ways = drained(project, 60)
    assert (ways["http"], ways["light"], ways["browser"], ways["redone"]) == (56, 0, 4, 0)
    assert project.status()["rendering"] == ways
    assert "56 by plain fetch: their JavaScript changes nothing" in project.guida("workers", "status").stdout
    project.enqueue([{"url": f"{site.url}/p/{n}", "n": n} for n in range(10)])
    assert (
        "10 by plain fetch, 0 in Lightpanda, 0 in Chromium"
        in project.guida("workers", "start", "--drain").stdout
    )


@pytest.mark.parametrize(
    ("rare", "name", "script"),
    [
        (product(""), "a.py", PRICE),
        (product("Loading…"), "a.js", PRICE_JS),
        (product("$0.00", " data-live"), "a.py", PRICE),
        (product("$0.00", more="<script>livePrices = 1</script>"), "a.py", PRICE),
    ],
    ids=["empty", "placeholder", "new markup", "another script"],
)
def test_a_few_pages_of_a_static_kind_need_javascript(project, site, rare, name, script):
    shop(project, site, lambda n: rare if n % 7 == 6 else product(f"${n}"), 50, script, name)
    ways = drained(project, 50)
    assert ways["light"] and (ways["http"] > 35 or "data-live" in rare)


@both_stores_long
@pytest.mark.parametrize("changes_at", [10, 38])
def test_a_site_that_changes_midway_is_caught_and_redone(project, site, changes_at):
    """Nothing in the HTML gives it away. The later change comes after the last sample."""
    script = PRICE.replace('g.input["n"], price', "price, g.input['n']")
    shop(project, site, lambda n: product(f"${n if n < changes_at else n + 1000}"), 40, script)
    [account] = project.drain()["queues"]
    assert project.results() == {f"${n}": n for n in range(40)}
    assert account["done"] == project.counts().done == 40 and account["rendering"]["redone"] >= 2


@both_stores_long
def test_a_crawl_that_is_redone_reports_only_true_changes(project, site):
    fields = [{"match": "/p/*", "fields": {"price": ".price"}}]
    shop(project, site, lambda n: product(f"${n}"), 0)
    site.pages["/"] = page("Home", *(f"/p/{n}" for n in range(15)))
    crawl = {"start": f"{site.url}/", "extract": fields}
    project.pools({"queue": "q", "concurrency": 3, "browser": {"render": "auto"}, "crawl": crawl})
    assert project.json("crawl", "q")["passes"][0]["new"] == 15
    site.otherwise = lambda path: product("$0.00") if path.startswith("/p/") else 404
    summary = project.json("crawl", "q")
    report = summary["passes"][0]
    assert summary["queues"][0]["rendering"]["redone"] == 15
    assert [report[kind] for kind in ("pages", "new", "changed", "gone", "unchecked")] == [16, 0, 0, 0, 0]
    assert sorted(one["price"] for one in project.results("q").values()) == sorted(f"${n}" for n in range(15))


@pytest.mark.parametrize(
    "effect",
    [
        "await g.http.post(g.input['url'].replace('/p/', '/sent/'), price)",
        "await g.dom.evaluate('n => fetch(`/sent/${n}`).then(() => 1)', g.input['n'])",
        "g.workspace.write_file('log', f\"{g.input['n']} \", append=True)",
        "g.store.increment('count', g.input['n'])",
        "g.queue.enqueue('mail', {'price': price}, key=g.input['n'])",
    ],
    ids=["post", "action", "append", "increment", "enqueue"],
)
def test_no_effect_is_repeated_or_rests_on_an_unchecked_page(project, site, effect):
    script = PRICE.replace("    g.queue", f"    if g.input['n'] in (8, 12):\n        {effect}\n    g.queue")
    shop(project, site, lambda n: product("$0.00" if n in (8, 12) else f"${n}"), 15, script)
    drained(project, 15)
    done = [path[6:] for path in site.hits().elements() if path.startswith("/sent/")]
    done += [key for key, times in project.results("count").items() for _ in range(times)]
    done += log.read_text().split() if (log := project.root / "log").exists() else []
    done += (
        [item["data"]["price"][1:] for item in project.json("queue", "peek", "mail")]
        if "mail" in effect
        else []
    )
    assert sorted(done) == ["12", "8"]


def test_a_script_that_always_acts_soon_goes_straight_to_the_browser(project, site):
    script = PRICE.replace("    g.queue", "    await g.dom.evaluate('1')\n    g.queue")
    shop(project, site, lambda n: product(f"${n}"), 15, script, concurrency=1)
    ways = drained(project, 15)
    assert ways["browser"] == 15 and "the script needs it" in ways["reasons"][0]["why"]
    assert site.hits()["/p/14"] == 1


def test_what_lightpanda_gets_wrong_goes_to_chromium(project, site):
    code = "<script>if (/Chrome/.test(navigator.userAgent)) document.querySelector('.price').innerHTML = '$%d'</script>"
    shop(project, site, lambda n: page("Tea", body='<p class="price">?</p>' + code % n), 6)
    ways = drained(project, 6)
    assert ways["browser"] == 6 and "Lightpanda differs in '.price'" in ways["reasons"][0]["why"]


def test_a_site_that_refuses_a_plain_fetch(project, site):
    shop(
        project,
        site,
        lambda n: product(f"${n}") if site.hits()[f"/p/{n}"] or n > 2 else 403,
        6,
        concurrency=1,
    )
    assert drained(project, 6)["reasons"][0]["why"] == "the site refuses a plain fetch"


@pytest.mark.parametrize("program", ["missing", "broken"])
def test_without_lightpanda_there_is_one_way_fewer(project, site, program):
    project.write("broken", "#!/bin/sh\nexit 1").chmod(0o755)
    project.env["GUIDA_LIGHTPANDA"] = str(project.root / program)
    shop(project, site, lambda n: product(""), 6)
    ways = drained(project, 6)
    assert ways["browser"] == 6 and ways["reasons"][0]["why"].endswith("Lightpanda is not available")


def test_what_a_killed_run_took_on_trust_is_still_redone(project, site):
    script = "import asyncio\n" + PRICE.replace("    g.store", "    await asyncio.sleep(0.1)\n    g.store")
    shop(project, site, lambda n: product(f"${n if n < 5 else 0}"), 18, script, concurrency=1)
    process = project.start("workers", "start", "--drain")
    until(lambda: project.counts().done >= 7)
    process.kill()
    process.wait()
    project.drain()
    assert project.results() == {str(n): f"${n}" for n in range(18)}


def test_a_last_check_that_cannot_be_made_is_told_of_and_made_up_for(project, site):
    def html(n):
        return (
            500
            if n == 9 and site.hits()["/p/9"] and not project.results("up")
            else product(f"${n * (n < 7)}")
        )

    shop(project, site, html, 10, concurrency=1)
    assert project.drain(code=3)["queues"][0]["rendering"]["unchecked"] == 7
    project.run("up.py", "def main(g): g.store.put('up', 1, 1)")
    project.drain()
    assert project.results() == {str(n): f"${n}" for n in range(10)}


def test_a_later_page_of_an_item_may_need_javascript(project, site):
    site.pages["/door"] = page("Door")
    script = PRICE.replace(
        "    await g.nav", f"    await g.nav.navigate_to_url('{site.url}/door')\n    await g.nav"
    )
    shop(project, site, lambda n: product("Loading…" if n in (6, 7) else f"${n}"), 12, script)
    drained(project, 12)


def test_a_script_that_catches_everything_is_cut_off_when_it_must_move_up(project, site):
    loop = "for (;;) try { price = await g.dom.extractContent('.price'); break } catch { await g.sleep(5) }"
    script = re.sub(r"try \{.*", loop, PRICE_JS)
    shop(project, site, lambda n: product("" if n == 6 else f"${n}"), 8, script, "a.js")
    drained(project, 8)


@pytest.mark.parametrize(
    ("checked", "doubtful"),
    [
        ("# A\n\nText", "# B\n\nLoading…"),
        (None, "Loading"),
        (["$1", "$2"], ["$1", ""]),
        (
            [{"a": "x", "b": None}, {"a": "y", "b": "z"}],
            [{"a": "x", "b": "z"}, {"a": "y", "b": "Please wait..."}],
        ),
    ],
)
def test_a_part_of_an_answer_may_raise_the_doubt(checked, doubtful):
    assert page_kinds.parts_with_a_value(checked) - page_kinds.parts_with_a_value(doubtful)
    assert "no placeholder" in page_kinds.parts_with_a_value("# Loading modules\n\nLoading is lazy.")


def test_outside_a_pool_it_is_the_browser(project, site):
    shop(project, site, lambda n: product(""), 1)
    project.guida("workers", "run-one", "q")
    assert project.results() == {"0": "$0"} and site.hits()["/p/0"] == 1


@pytest.mark.parametrize(
    ("url", "pattern"),
    [
        ("https://u:p@a.example/", "a.example/"),
        ("https://a.example/about.html", "a.example/*"),
        ("https://a.example/blog/2026/05/a-post/", "a.example/blog/*/*"),
        ("https://a.example/shop/green-tea-from-japan/reviews?page=2&sort=", "a.example/shop/*/*?page&sort"),
        ("https://a.example/#/cart", "a.example/#*"),
    ],
)
def test_the_pattern_of_a_url(url, pattern):
    assert page_kinds.pattern_of(url) == pattern


@given(
    st.lists(st.from_regex(r"[a-z0-9.-]{1,9}", fullmatch=True), max_size=5), st.integers(0), st.integers(0)
)
def test_urls_that_differ_in_a_number_are_of_one_pattern(folders, one, other):
    urls = [f"https://a.example/{number}/{'/'.join(folders)}?id={number}" for number in (one, other)]
    assert len(set(map(page_kinds.pattern_of, urls))) == 1
