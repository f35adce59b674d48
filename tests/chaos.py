"""A workflow crawl, a schedule and a dispatch, while guida, Chromium and Node get signals at random.

`make chaos` runs it at full size on each database. The seed fixes the signals and their targets, but not timing.
"""

import json
import random
import signal
import time
from argparse import ArgumentParser
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests import chaos_site
from tests.harness import Project, is_alive, until
from tests.postgres import Postgres

PROCESSES = 2
ITEMS_A_SECOND = 120
SIGNALS = (signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM)
LONGEST_STOP = 5
LEASE = "3s"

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


class Chaos:
    def __init__(self, project, site, seed):
        self.project, self.site, self.random = project, site, random.Random(seed)
        self.items, self.children = site.pages, site.pages // 10
        self.guidas, self.seen, self.frozen = [], set(), {}
        self.sent = Counter()

    def run(self, signals):
        self.set_up()
        try:
            for sent in range(signals):
                self.keep_going_until(lambda sent=sent: self.done() > 0.95 * self.items * sent / signals)
                self.keep_going_until(self.aim())
            self.keep_going_until(self.is_finished)
        finally:
            self.thaw(float("inf"))
        for guida in self.guidas:
            guida.terminate()
        for guida in self.guidas:
            guida.wait()
        return self.check()

    def set_up(self):
        project, url = self.project, self.site.url
        project.env["GUIDA_LEASE"] = LEASE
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
        self.note_family(starter)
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

    def keep_going_until(self, condition):
        """Restarts guida as a service manager would. Gives up only when nothing has moved for a while."""
        progress, moved_at = None, time.monotonic()
        while not condition():
            self.thaw(time.monotonic())
            for guida in self.guidas:
                assert guida.poll() in (None, 130, -signal.SIGKILL, -signal.SIGTERM), guida.output()
            self.guidas = [guida for guida in self.guidas if guida.returncode is None]
            self.guidas += [self.project.start("up") for _ in range(PROCESSES - len(self.guidas))]
            if progress != (progress := (self.done(), len(self.site.posts["charge"]))):
                moved_at = time.monotonic()
            assert time.monotonic() < moved_at + 150, (progress, self.project.dead("pages"), self.dispatch())
            time.sleep(0.05)

    def aim(self):
        """Returns a function that sends one signal, and says whether it found a target."""
        kind, number = self.random.choice(["guida", "Chromium", "Node"]), self.random.choice(SIGNALS)
        pick, pause = self.random.random(), self.random.uniform(0, LONGEST_STOP)
        patience = time.monotonic() + 5

        def fire():
            family = [process for guida in self.guidas for process in self.note_family(guida)]
            wanted = kind if time.monotonic() < patience else "guida"
            if not (targets := [process for process in family if kind_of(process) == wanted]):
                return False
            target = targets[int(pick * len(targets))]
            with suppress(psutil.NoSuchProcess):
                target.send_signal(number)
                self.sent[wanted, number.name] += 1
                if number == signal.SIGSTOP:
                    self.frozen[target] = time.monotonic() + pause
                return True
            return False

        return fire

    def note_family(self, guida):
        with suppress(psutil.NoSuchProcess):
            head = psutil.Process(guida.pid)
            family = [head, *head.children(recursive=True)]
            self.seen.update(family)
            return family
        return []

    def thaw(self, now):
        for process in [process for process, until_then in self.frozen.items() if until_then <= now]:
            del self.frozen[process]
            with suppress(psutil.NoSuchProcess):
                process.resume()

    def check(self):
        project, numbers = self.project, [str(n) for n in range(1, self.items + 1)]
        assert project.dead("pages") == project.dead("follow-ups") == []
        assert project.results("titles") == {n: f"Page {n}" for n in numbers}
        assert sorted(project.results("followed").values()) == sorted(numbers)
        with project.reading() as tx:
            assert tx.value("SELECT COUNT(*) FROM results WHERE created_at <> updated_at") == 0
            cut_off = tx.value(
                "SELECT COUNT(*) FROM tasks WHERE status = 'interrupted' AND channel = 'worker'"
            )
        assert project.json("ledger", "reconcile")["differences"] == []
        assert project.json("ledger", "runs")[0]["counts"] == {"completed": self.items}
        charges, ticks, dispatch = self.site.posts["charge"], self.site.posts["tick"], self.dispatch()
        assert set(charges.values()) == set(ticks.values()) == {1}
        assert dispatch["succeeded"] <= len(charges) <= dispatch["launched"] == self.children
        until(lambda: not any(map(is_alive, self.seen)), "every process to end")
        return (
            f"{self.sent.total()} signals cut off {cut_off:,} attempts at {self.items:,} pages. Each result and "
            f"follow-up landed once. {len(ticks)} planned runs fired, none twice. Of {self.children:,} children "
            f"none started twice; {dispatch['unknown']} are unknown and {dispatch['failed']} failed."
        )


def kind_of(process):
    with suppress(psutil.Error):
        words = " ".join(process.cmdline())
        program = Path(words.partition(" ")[0]).name.lower()
        return (
            "guida"
            if "-m guida_cli" in words
            else "Node"
            if program == "node"
            else "Chromium" * ("chrom" in program)
        )
    return None


def main():
    parser = ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--items", type=int, default=20_000)
    parser.add_argument("--signals", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--store", nargs="+", choices=["sqlite", "postgres"], default=["sqlite", "postgres"])
    options = parser.parse_args()
    for store in options.store:
        with ExitStack() as stack:
            url = stack.enter_context(closing(Postgres())).new_database() if store == "postgres" else None
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="guida-chaos-")))
            project = stack.enter_context(closing(Project(folder, url)))
            chaos = Chaos(project, stack.enter_context(chaos_site.serve(options.items)), options.seed)
            started = time.monotonic()
            print(f"{store}: {chaos.run(options.signals)} It took {time.monotonic() - started:.0f} s.")
            print(
                ", ".join(f"{name} to {kind}: {n}" for (kind, name), n in sorted(chaos.sent.items())),
                flush=True,
            )


if __name__ == "__main__":
    main()
