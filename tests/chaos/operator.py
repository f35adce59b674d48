"""An operator who does anything in any order, by the CLI, the Python API and MCP, while `till` misbehaves.

The operator never gives an override. So after every step: no order has been charged twice, the account of each
agrees with the books, and nothing is green while a record is unknown. In the end each order is charged exactly once.

GUIDA_UNDER_TEST may name another `guida` command, such as a release's. Only the books are checked then.
"""

import json
import logging
import os
import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress
from datetime import date, timedelta
from unittest.mock import patch

import psutil

import guida_cli
from guida_cli.errors import GuidaError
from guida_cli.mcp.tools import dead_letters as dead_letter_tools
from guida_cli.mcp.tools import dispatches as dispatch_tools
from guida_cli.mcp.tools import pools as pool_tools
from guida_cli.mcp.tools import queues as queue_tools
from guida_cli.mcp.tools import schedules as schedule_tools
from guida_cli.operations.dispatch import dispatches
from guida_cli.operations.launch import Launched
from guida_cli.operations.reports import report_page, reports, stories
from guida_cli.operations.schedules import schedules
from guida_cli.store.alerts import alerts
from tests.chaos.till import Till
from tests.harness import Project, is_alive, until
from tests.store.migrations.frozen import FORMAT_2, query, thaw

OTHER_GUIDA = os.environ.get("GUIDA_UNDER_TEST")
TIMEOUT = 2
# Each is the one script of a pool, a batch and a dispatcher.
SCRIPTS = {
    "http": """
        import os

        async def main(g):
            answer = await g.http.post("URL/charges", {"order": g.input["order"], "pid": os.getpid()})
            if "declined" in answer.body:
                return g.queue.reject("the card was declined")
            if "saved" not in answer.body:
                raise RuntimeError(f"the till answered {answer.status}")
            g.queue.commit()
    """,
    "fetch": """
        async function main() {
          const body = JSON.stringify({ order: g.input.order, pid: process.ppid });
          const text = await (await fetch("URL/charges", { method: "POST", body })).text();
          if (text.includes("declined")) return g.queue.reject("the card was declined");
          if (text.includes("saved")) g.queue.commit();
          else g.queue.abort(undefined, text);
        }
    """,
    "form": """
        import os

        async def main(g):
            await g.nav.navigate_to_url("URL/")
            await g.dom.fill("[name=order]", g.input["order"])
            await g.dom.fill("[name=pid]", str(os.getpid()))
            await g.dom.click("button")
            await g.dom.wait_for_selector("p")
            said = await g.dom.extract_content("p")
            if said == "declined":
                return g.queue.reject("the card was declined")
            if said != "saved":
                raise RuntimeError(said)
            g.queue.commit()
    """,
}
SCHEDULES = """
    [tasks.nightly]
    daily = "02:00"
    dispatch = "charge"

    [tasks.everything]
    every = "1s"
    steps = [["nightly", "refunds", "invoicing"]]

    [tasks.invoicing]
    drain = "invoices"

    [tasks.refunds]
    daily = "03:00"
    batch = {{ source = "refunds.csv", consumer = "{script}", key = "order", workers = 2, timeout = {timeout}{once} }}

    [dispatchers]
    charge = {{ source = "orders.csv", child = "{script}", key = "order", {pace}, timeout = {timeout}{once} }}
"""
LISTS = {"A": "orders.csv", "B": "refunds.csv", "Q": "invoices.csv"}
SENDERS = {"A": ("dispatcher", "charge"), "B": ("task", "refunds"), "Q": ("pool", "invoices")}
RUNS = [
    ("dispatch", "start", "charge"),
    ("dispatch", "redo", "charge"),
    ("batch", "run", "refunds"),
    ("schedule", "run", "everything"),
    ("schedule", "run", "everything", "--resume"),
    ("workers", "start", "invoices", "--drain"),
]
# What the frozen store of format 2 had charged. It does not know of A3, A6 and B4.
CHARGED_BEFORE_THE_UPGRADE = ["A1", "A3", "A4", "A5", "B1", "B3", "B4"]


def run(project, *, seed, steps, by, upgraded=False):
    with closing(Till(seed)) as till, patch.dict(os.environ, project.env):
        operator = Operator(project, till, seed, by, upgraded=upgraded)
        try:
            for _ in range(steps):
                operator.take_a_step()
            operator.finish()
        except AssertionError as error:
            error.add_note("\n".join([f"Seed {seed}, by {by}:", *operator.history]))
            raise
        return operator


def run_many(project, *, size, signals, seed):
    """For `make chaos`: `signals` operators, one after another, each in a store of its own."""
    logging.getLogger("guida").addHandler(logging.NullHandler())
    steps, orders, faults = 60, 0, Counter()
    for number in range(signals):
        (root := project.root / str(number)).mkdir()
        if url := project.workspace.database_url:
            query(project, "DROP SCHEMA IF EXISTS guida, guida_format_2 CASCADE")
        with closing(Project(root, url)) as own:
            by = list(SCRIPTS)[number % len(SCRIPTS)]
            till = run(own, seed=seed + number, steps=steps, by=by, upgraded=number % 4 == 3).till
        orders, faults = orders + len(till.books), faults + till.faults
    kills = faults[True, "kill"] + faults[False, "kill"]
    return (
        f"{signals} operators took {steps} steps each, through {faults.total():,} faults, {kills:,} of them kills. "
        f"Each of {orders:,} orders was charged once."
    )


class Operator:
    def __init__(self, project, till, seed, by, *, upgraded):
        self.project, self.till, self.random = project, till, random.Random(seed)
        self.history, self.orders = [], {kind: [] for kind in LISTS}
        self._last_alert = 0
        if upgraded:
            thaw(project, FORMAT_2)
            for (id,) in query(project, "SELECT id FROM processes"):
                (project.workspace.private_folder("processes") / id).touch()
            [(self._last_alert,)] = query(project, "SELECT MAX(id) FROM alerts")
            till.books.update(CHARGED_BEFORE_THE_UPGRADE)
        script = "send.js" if by == "fetch" else "send.py"
        timeout = TIMEOUT * (3 if by == "form" else 1)
        once = "" if OTHER_GUIDA else self.random.choice(["", ', once = "ever"'])
        pace = 'block = 2, pause = "10ms", max_running = 2, rules = "manual"'
        project.write(
            "schedules.toml", SCHEDULES.format(script=script, timeout=timeout, once=once, pace=pace)
        )
        code = SCRIPTS[by].replace("URL", till.url)
        project.pool(script, code, queue="invoices", concurrency=2, timeout=timeout, maxRetries=2)
        self.add_orders(8)
        self.guida("enqueue", "invoices", "--file", "invoices.csv", "--key", "order")

    def take_a_step(self):
        day = (date.today() - timedelta(self.random.randint(1, 3))).isoformat()
        task = self.random.choice(["nightly", "refunds", "everything"])
        enqueue = ("enqueue", "invoices", "--file", "invoices.csv", "--key", "order")
        commands = [
            ("dispatch", "start", "charge"),
            ("dispatch", "start", "charge", "--file", "orders.csv"),
            ("dispatch", "resume", "charge"),
            ("dispatch", "redo", self.some_dispatch()),
            ("dispatch", "redo", self.some_dispatch(), "--rejected", "--if-sent-since", "skip"),
            ("dispatch", "discard", "charge", "--yes"),
            ("batch", "run", "refunds"),
            *[("schedule", "run", task), ("schedule", "run", task, "--resume")] * 2,
            ("schedule", "tick"),
            ("schedule", "backfill", self.random.choice(["nightly", "refunds"]), "--from", day, "--to", day),
            *[("workers", "start", "invoices", "--drain")] * 3,
            ("workers", "run-one", "invoices"),
            ("dead-letter", "retry", "invoices", "--all"),
            ("dead-letter", "retry", "invoices", "--match", "e"),
            enqueue,
            (*enqueue, "--again"),
            (*enqueue, "--new-pass"),
            (*enqueue, "--mend"),
            ("queue", "clear", "invoices"),
            ("prune", "--older-than", "0s", "--failed", "--yes"),
        ]
        others = [self.add_orders] * 3
        if not OTHER_GUIDA:
            others += [self.resolve_one, self.run_two_and_kill_one] * 2 + [self.use_python, self.use_mcp] * 3
        step = self.random.choice(commands + others)
        before = None if OTHER_GUIDA else self.unknown()
        if callable(step):
            step()
            self.check()
        else:
            code = self.guida(*step)
            self.check()
            is_a_run = step[1] in ("start", "resume", "redo", "run", "tick", "backfill", "run-one")
            assert OTHER_GUIDA or not (is_a_run and code == 0 and self.unknown() - before), (
                "it exited with 0, though a record became unknown"
            )

    def guida(self, *arguments):
        if OTHER_GUIDA:
            command = [OTHER_GUIDA, *arguments]
            done = subprocess.run(
                command, cwd=self.project.root, capture_output=True, stdin=subprocess.DEVNULL
            )
        else:
            done = self.project.guida(*arguments, code=None)
        self.history.append(f"guida {' '.join(arguments)}: exit {done.returncode}")
        return done.returncode

    def add_orders(self, number=3):
        self.history.append("new orders")
        for kind, file in LISTS.items():
            orders = self.orders[kind]
            orders += [f"{kind}{len(orders) + n + 1}" for n in range(number)]
            self.project.write(file, "\n".join(["order", *orders]))

    def run_two_and_kill_one(self):
        """The till kills guida only during a request. This does so at any moment, and while another command runs."""
        self.add_orders()
        commands, delay = self.random.choices(RUNS, k=2), self.random.uniform(0, 0.1)
        self.history.append(f"together, and the first is killed: {commands}")
        asked = self.till.requests
        first, second = (self.project.start(*command) for command in commands)
        until(lambda: self.till.requests > asked or first.poll() is not None, "a request")
        time.sleep(delay)
        if first.poll() is None:
            os.killpg(first.pid, signal.SIGKILL)
        for process in (first, second):
            process.wait()
            assert "Traceback" not in process.output(), process.output()

    def some_dispatch(self):
        found = [] if OTHER_GUIDA else dispatches.overview(self.project.workspace).dispatches
        return self.random.choice([one.id for one in found] + ["charge"])

    def resolve_one(self):
        if unknown := sorted(self.unknown()):
            self.resolve(self.random.choice(unknown))

    def resolve(self, order):
        """The operator looks at the books, and tells the truth."""
        command = {"A": ("dispatch", "charge"), "B": ("batch", "refunds"), "Q": ("dead-letter", "invoices")}
        group, name = command[order[0]]
        result = "succeeded" if self.till.books[order] else "failed"
        if self.random.random() < 0.5:
            assert self.guida(group, "resolve", name, "--key", order, "--as", result) == 0
            return
        self.history.append(f"Python: resolve {order} as {result}")
        with guida_cli.connect(self.project.root) as connection:
            if group == "batch":
                assert connection.resolve_batch(name, [order], result) == 1
            elif group == "dispatch":
                [one] = (
                    one
                    for one in connection.dispatch_failures(name)
                    if (one.key, one.state) == (order, "unknown")
                )
                assert connection.resolve(one.dispatch_id, [one.number], result) == 1
            else:
                ids = [one.id for one in connection.dead_letters(name) if one.key == order]
                assert connection.resolve_dead_letters(name, ids, result) == 1

    def use_python(self):
        invoices = [{"order": order} for order in self.orders["Q"]]
        with guida_cli.connect(self.project.root) as connection:
            self.try_one(
                "Python",
                retry=lambda: connection.retry("invoices"),
                retry_by_id=lambda: connection.retry(
                    "invoices", [one.id for one in connection.dead_letters("invoices")]
                ),
                again=lambda: connection.enqueue("invoices", invoices, key="order", again=True),
                drain=lambda: connection.drain("invoices"),
                task=lambda: connection.run_task("refunds"),
                dispatch=lambda: connection.start_dispatch(
                    "charge", [{"order": one} for one in self.orders["A"]]
                ),
            )

    def use_mcp(self):
        workspace, invoices = self.project.workspace, [{"order": order} for order in self.orders["Q"]]
        tools = {
            "retry": dead_letter_tools.RetryDeadLetters(queue="invoices", all=True),
            "purge": dead_letter_tools.PurgeDeadLetters(queue="invoices", all=True),
            "again": queue_tools.Enqueue(queue="invoices", items=invoices, key="order", again=True),
            "clear": queue_tools.ClearQueue(queue="invoices"),
            "start": dispatch_tools.StartDispatch(name="charge"),
            "redo": dispatch_tools.RedoDispatch(id=self.some_dispatch()),
            "resume": dispatch_tools.SteerDispatch(id="charge", action="resume"),
            "drain": pool_tools.StartPools(),
            "task": schedule_tools.RunSchedule(name="everything", resume=self.random.random() < 0.5),
            "backfill": schedule_tools.BackfillSchedule(
                name="refunds", first_day=str(date.today() - timedelta(1))
            ),
        }
        self.try_one("MCP", **{name: lambda tool=tool: tool.run(workspace) for name, tool in tools.items()})

    def try_one(self, interface, **actions):
        name = self.random.choice(sorted(actions))
        self.history.append(f"{interface}: {name}")
        with suppress(GuidaError, psutil.NoSuchProcess):
            if isinstance(launched := actions[name](), Launched):
                process = psutil.Process(launched.pid)
                until(lambda: not is_alive(process), "the work in the background")
        until(lambda: not any(one.is_live for one in dispatches.overview(self.project.workspace).dispatches))

    def account_of(self, order):
        return {event.state for event in stories.of(self.project.workspace, order).events}

    def settled_account_of(self, order):
        """A killed process in the background is a zombie a moment before it has let go of its records."""
        until(lambda: "running" not in self.account_of(order), f"{order} to be settled")
        return self.account_of(order)

    def unknown(self):
        everything = (order for orders in self.orders.values() for order in orders)
        return {order for order in everything if "unknown" in self.account_of(order)}

    def check(self):
        until(lambda: not self.till.busy, "the till to be idle")
        assert {order: times for order, times in self.till.books.items() if times > 1} == {}, "charged twice"
        if OTHER_GUIDA:
            return
        for order in (order for orders in self.orders.values() for order in orders):
            account = self.settled_account_of(order)
            is_done = bool(account & {"done", "succeeded"})
            assert "unknown" in account or is_done == bool(self.till.books[order]), (order, account)
        self.check_nothing_is_green({SENDERS[order[0]] for order in self.unknown()})

    def check_nothing_is_green(self, in_doubt):
        workspace = self.project.workspace
        with self.project.reading() as tx:
            raised = [one for one in alerts.latest(tx, None) if one.id > self._last_alert]
        self._last_alert = max([self._last_alert, *(one.id for one in raised)])
        assert not [one for one in raised if one.kind == "recovery" and (one.source, one.name) in in_doubt]
        for task in schedules.status(workspace):
            assert task.health != "ok" or ("task", task.name) not in in_doubt
        for _, name in in_doubt:
            with suppress(GuidaError):
                assert '<h2 class="good"' not in report_page.page(workspace, reports.of(workspace, name))

    def finish(self):
        if OTHER_GUIDA:
            return
        self.till.fault_rate = 0
        # On a busy machine a script may time out, and be unknown once more.
        for _ in range(3):
            self.guida("dispatch", "resume", "charge")
            for order in self.unknown():
                self.resolve(order)
            self.guida("enqueue", "invoices", "--file", "invoices.csv", "--key", "order")
            self.guida("dead-letter", "retry", "invoices", "--all", "--rejected")
            self.guida("schedule", "run", "everything")
            self.check()
            if not (
                unpaid := [
                    order for orders in self.orders.values() for order in orders if not self.till.books[order]
                ]
            ):
                return
        raise AssertionError(f"never charged: {json.dumps(unpaid)}")
