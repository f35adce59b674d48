"""Crawls, alerts, stories and reports, as a client meets them."""

from datetime import date

from tests.engine.crawls.site import page


async def test_a_client_crawls_learns_of_a_failure_and_mends_it(project, connect, site):
    site.pages = {"/": page("Home", "/a"), "/a": page("A")}
    project.write("a.py", "def main(g):\n    g.store.put('out', 1, g.input['n'] + 1)\n    g.queue.commit()")
    shop = {"queue": "shop", "browser": {"render": "http"}, "crawl": {"start": site.url}}
    project.pools(shop, {"queue": "q", "script": "a.py", "maxRetries": 0})
    tasks = '[notify.log]\ncommand = ["true"]\n[tasks.t]\ndrain = "q"\ndaily = "00:00"\n'
    project.write("schedules.toml", tasks)
    project.enqueue([{"id": "x", "n": "one"}], key_field="id")
    async with connect() as call:
        await call("start_crawl", name="shop")
        assert (await call("get_pass", queue="shop", waitSeconds=40))["pages"] == 2
        assert len(await call.every("list_changes", collection="shop", kind="new")) == 2

        await call("backfill_schedule", name="t", firstDay=str(date.today()))
        await call.ended()
        [alert] = await call.every("list_alerts")
        assert "TypeError" in alert["text"] and alert["unsent"] == []
        assert (await call("get_report", name="t"))["items"][0]["causes"][0]["attempts"] == 1
        await call("retry_dead_letters", queue="q", all=True, set={"n": 1})
        assert (await call("dry_run", kind="pool", name="q"))["runs"][0]["would"][0]["values"]["data"] == 2
        await call("run_schedule", name="t", resume=True)
        await call.ended()
        assert (await call.every("find_record", key="x"))[-1]["state"] == "done"
        assert (await call("test_notifiers"))["notifiers"][0]["ok"]


async def test_a_client_sees_what_a_suspect_pass_withholds_and_accepts_it(project, connect, site):
    paths = [f"/{n}" for n in range(4)]
    site.pages = {"/": page("Home", *paths)} | {path: page(path) for path in paths}
    project.pools({"queue": "shop", "browser": {"render": "http"}, "crawl": {"start": site.url}})
    project.guida("crawl", "shop")
    site.pages = {"/": page("Home")}
    project.guida("crawl", "shop", code=1)
    async with connect("--allow-destructive") as call:
        assert (await call("get_pass", queue="shop"))["withheld"]["gone"] == 4
        assert await call.every("list_changes", collection="shop", kind="gone") == []
        await call("accept_pass", name="shop")
        assert (await call("get_pass", queue="shop", waitSeconds=40))["gone"] == 4
