"""A workflow crawl, a schedule and a dispatch, while guida, Chromium and Node get signals."""

import json
from contextlib import closing

from tests.chaos import site
from tests.chaos.fleet import PROCESSES, Fleet
from tests.harness import until

ITEMS_A_SECOND = 120

CRAWL = """
    async function main() {
      const { itemKey, payload } = g.worker.workflow.getContext();
      let html;
      if (itemKey % 10 === 0) {
        await g.nav.navigateToUrl(payload.url);
        await g.dom.waitForDomStable();
        html = await g.dom.evaluate("document.body.innerHTML");
      } else {
        html = (await g.http.get(payload.url)).body;
      }
      for (const [, path, n] of html.matchAll(/href="(.page.(\\d+))"/g)) {
        const url = new URL(path, payload.url).href;
        g.workflow.items.enqueue({ queueName: "pages", payload: { url }, item: { itemKey: n } });
      }
      g.store.put("titles", itemKey, html.match(/<h1>(.*?)</)[1]);
      g.queue.enqueue("follow-ups", itemKey);
      g.queue.commit();
    }
"""
FOLLOW_UP = """
    def main(g):
        g.store.put("followed", g.worker.get_context().item.id, g.input)
        g.queue.commit()
"""
POST = "await g.http.post(`${g.input.url}/${encodeURIComponent(g.input.what)}`); await g.sleep(100)"
SCHEDULES = """
    [tasks.tick]
    process = "post.js"
    every = "1s"
    overlap = "allow"
    missed = "all"
    input = {{ url = "{url}/tick", what = "${{planned()}}" }}

    [dispatchers.charge]
    source = "orders.jsonl"
    child = "post.js"
    block = 2
    pause = 0.2
"""


def run(project, *, size, signals, seed):
    with site.serve(size) as served:
        return Crawl(project, served, seed).run(signals)


class Crawl:
    def __init__(self, project, site, seed):
        self.project, self.site = project, site
        self.items, self.children = site.pages, site.pages // 10
        self.fleet = Fleet(
            project, seed, kinds=["guida", "Chromium", "Node"], lease=3, progress=self.progress
        )

    def run(self, signals):
        self.set_up()
        with closing(self.fleet) as fleet:
            for sent in range(signals):
                fleet.keep_going_until(lambda sent=sent: self.done() > 0.95 * self.items * sent / signals)
                fleet.send_signal()
            fleet.keep_going_until(self.is_finished)
        return self.check()

    def set_up(self):
        project, url = self.project, self.site.url
        for name, text in {"crawl.js": CRAWL, "follow_up.py": FOLLOW_UP, "post.js": POST}.items():
            project.write(name, text)
        pages = {"queue": "pages", "script": "crawl.js", "concurrency": 4, "requiresWorkflowEnvelope": True}
        pages |= {"throttle": 60 * ITEMS_A_SECOND / PROCESSES / 4, "retryDelay": 1}
        project.pools(pages, {"queue": "follow-ups", "script": "follow_up.py", "concurrency": 2})
        project.write("schedules.toml", SCHEDULES.format(url=url))
        orders = (json.dumps({"url": f"{url}/charge", "what": n}) for n in range(self.children))
        project.write("orders.jsonl", "\n".join(orders))
        project.enqueue(
            [{"n": 1, "url": f"{url}/page/1"}], "--workflow", "crawl", "--key", "n", queue="pages"
        )
        starter = project.start("dispatch", "start", "charge")
        until(lambda: self.site.posts["charge"], "the dispatch to start")
        self.fleet.note_family(starter)
        starter.kill()

    def done(self):
        return self.project.counts("pages").done

    def is_finished(self):
        counts = [self.project.counts(queue) for queue in ("pages", "follow-ups")]
        return (
            not any(one.pending or one.in_flight for one in counts)
            and self.dispatch()["state"] == "completed"
        )

    def dispatch(self):
        return self.project.json("dispatch", "status", "charge")

    def progress(self):
        return self.done(), len(self.site.posts["charge"])

    def check(self):
        project, numbers = self.project, [str(n) for n in range(1, self.items + 1)]
        assert project.dead("pages") == project.dead("follow-ups") == []
        assert project.results("titles") == {n: f"Page {n}" for n in numbers}
        assert sorted(project.results("followed").values()) == sorted(numbers)
        with project.reading() as tx:
            assert tx.value("SELECT COUNT(*) FROM results WHERE seen_at IS NOT NULL") == 0
            cut_off = tx.value(
                "SELECT COUNT(*) FROM tasks WHERE status = 'interrupted' AND channel = 'worker'"
            )
        assert project.json("ledger", "reconcile")["differences"] == []
        assert project.json("ledger", "runs")[0]["counts"] == {"completed": self.items}
        charges, ticks, dispatch = self.site.posts["charge"], self.site.posts["tick"], self.dispatch()
        assert set(charges.values()) == set(ticks.values()) == {1}
        assert dispatch["succeeded"] <= len(charges) <= dispatch["launched"] == self.children
        return (
            f"{self.fleet.sent.total()} signals cut off {cut_off:,} attempts at {self.items:,} pages. Each result and "
            f"follow-up landed once. {len(ticks)} planned runs fired, none twice. Of {self.children:,} children "
            f"none started twice; {dispatch['unknown']} are unknown and {dispatch['failed']} failed."
        )
