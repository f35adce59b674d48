"""Pools of browser tabs, from the command to the results."""

import csv
import json
import shutil
from pathlib import Path

import psutil
import pytest

from guida_cli.demo.shop import PRODUCTS, Behaviour, serve_shop
from tests.harness import REPOSITORY, until

SOUND = [product for product in PRODUCTS if product.behaviour not in (Behaviour.BROKEN, Behaviour.FLAKY)]


@pytest.fixture
def shop():
    with serve_shop() as url:
        yield url


def test_the_sample_workflow_ends_in_a_csv_and_accounts_for_every_page(project, shop):
    shutil.copytree(REPOSITORY / "samples", project.root / "samples")
    shutil.copy(REPOSITORY / "queues.json", project.root)
    done = project.guida("run", "samples/workflow/start.js", "--input", json.dumps({"shop": shop}), code=1)
    assert "27 completed, 1 dead" in done.stderr and "The ledger and the queues agree" in done.stderr

    project.guida("store", "export", "products", "-o", "products.csv")
    with (project.root / "products.csv").open(encoding="utf-8-sig") as file:
        rows = {(row["name"], row["price"], row["stock"]) for row in csv.DictReader(file)}
    assert rows == {(p.name, p.price, p.stock) for p in PRODUCTS if p.behaviour is not Behaviour.BROKEN}

    [dead] = project.dead("details")
    snapshot = project.json("dead-letter", "show", dead["id"])["snapshot"]
    assert Path(snapshot["screenshot"]).read_bytes().startswith(b"\x89PNG")
    assert "Something went wrong" in Path(snapshot["html"]).read_text()


@pytest.mark.parametrize("script", ["page.js", "page.py"])
def test_the_starter_scripts_read_pages_and_give_up_at_once_on_those_that_cannot_work(project, shop, script):
    project.guida("init")
    project.pools({"queue": "q", "script": f"scripts/{script}", "concurrency": 2})
    wanted = {f"{shop}/product/{product.slug}": product.name for product in SOUND[:8]}
    project.enqueue([{"url": url} for url in [*wanted, f"{shop}/gone", "file:///etc/passwd", "javascript:1"]])
    project.drain(code=1)
    assert {url: page["heading"] for url, page in project.results("results").items()} == wanted
    assert [item["attempts"] for item in project.dead()] == [1, 1, 1]


def test_python_scripts_get_the_playwright_page_and_blocking_ones_the_same_calls(project, shop):
    given = ("--input", json.dumps(f"{shop}/product/{SOUND[0].slug}"))
    direct = """
        async def main(g):
            page = await g.page()
            await page.goto(g.input)
            return await page.inner_text("h1")
    """
    blocking = """
        def main(g):
            g.nav.navigate_to_url(g.input)
            g.dom.wait_for_dom_stable()
            return g.dom.extract_content("h1")
    """
    assert (
        project.run("direct.py", direct, *given)
        == project.run("blocking.py", blocking, *given)
        == SOUND[0].name
    )


def test_a_page_that_spins_costs_only_its_own_item(project, shop):
    project.pool(
        "spin.js",
        """
        await g.nav.navigateToUrl(g.input.url);
        if (g.input.spin) await g.dom.evaluate(() => { for (;;); });
        g.queue.commit();
        """,
        timeout=3,
        maxRetries=0,
    )
    project.enqueue([{"url": shop, "spin": spin} for spin in (False, True, False)])
    assert project.drain(code=1)["done"] == 2
    assert project.dead()[0]["lastError"] == "the script timed out after 3s"


def test_a_killed_browser_costs_no_item_an_attempt_even_if_its_script_aborts(project, shop):
    project.pool(
        "careful.js",
        """
        try {
          await g.nav.navigateToUrl(g.input);
          while (g.store.count("out") >= 4 && !g.workspace.getEntry("killed")) await g.dom.extractContent("h1");
          g.store.put("out", g.worker.getContext().item.id, await g.dom.extractContent("h1"));
          g.queue.commit();
        } catch (error) {
          g.queue.abort(null, error);
        }
        """,
        concurrency=2,
        maxRetries=0,
    )
    project.enqueue([shop] * 12)
    pool = project.start("workers", "start", "--drain")
    until(lambda: project.counts().done >= 4)
    for child in psutil.Process(pool.pid).children(recursive=True):
        if "--remote-debugging-pipe" in (words := " ".join(child.cmdline())) and "--type=" not in words:
            child.kill()
    until(lambda: "no attempt lost" in pool.output())
    project.write("killed", "")
    assert pool.wait() == 0
    assert len(project.results()) == 12
