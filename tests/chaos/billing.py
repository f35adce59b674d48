"""Nights of billing against `payments`, while guida gets signals and an operator redoes and retries blindly.

Each order is charged twice over, in separate books: by a dispatch child, and by a queue item that sends its key.
"""

import json
from collections import Counter
from contextlib import closing

from guida_cli.store.dispatch import dispatches
from tests.chaos import payments
from tests.chaos.fleet import PROCESSES, Fleet

ORDERS_A_SECOND = 50
SIGNALS_BETWEEN_COMMANDS = 10
ALL = ("--limit", 1_000_000)

CHILD = """
    async function main() {
      const answer = await g.http.post("URL/charge", g.input);
      if (!answer.ok) throw new Error(`the service answered ${answer.status}`);
      if (g.input.number % 97 === 0) throw new Error("a bug, after the charge");
    }
"""
ITEM = """
    async def main(g):
        order = g.worker.workflow.get_context().payload
        answer = await g.http.post("URL/keyed", order, headers={"Idempotency-Key": g.idempotency_key})
        if not answer.ok:
            raise ValueError(f"the service answered {answer.status}")
        g.store.increment("totals", "cents", order["number"])
        counted = g.store.get("totals", "orders")
        g.store.put("totals", "orders", (counted.data if counted else 0) + 1)
        g.queue.commit()
"""
SCHEDULES = f"""
    [dispatchers.charge]
    child = "child.js"
    block = 5
    pause = {5 / ORDERS_A_SECOND}
    max_running = 8
    rules = "manual"
"""


def run(project, *, size, signals, seed, nights=5):
    with payments.serve(project.root / "payments", seed) as service:
        return Billing(project, service, seed, size, nights).run(signals)


class Billing:
    def __init__(self, project, service, seed, size, nights):
        self.project, self.service, self.size = project, service, size
        self.nights = [range(size)[night::nights] for night in range(nights)]
        self.fleet = Fleet(project, seed, kinds=["guida"] * 4 + ["Node"], lease=1, progress=self.progress)
        project.write("child.js", CHILD.replace("URL", service.url))
        project.write("schedules.toml", SCHEDULES)
        pool = {"concurrency": 4, "throttle": 60 * ORDERS_A_SECOND / PROCESSES / 4, "maxRetries": 1}
        project.pool("item.py", ITEM.replace("URL", service.url), queue="orders", **pool)

    def run(self, signals):
        with closing(self.fleet) as fleet:
            for night, numbers in enumerate(self.nights):
                began = self.begin(night, numbers)
                share = len(range(signals)[night :: len(self.nights)])
                for sent in range(share):
                    due = began + 0.95 * len(numbers) * sent / share
                    fleet.keep_going_until(lambda due=due: self.launched() >= due)
                    fleet.send_signal()
                    if sent % SIGNALS_BETWEEN_COMMANDS == 0:
                        self.redo_and_retry()
                # Every dead letter but a declined one gets through in the end.
                while self.settle() and self.has_more_to_retry(night):
                    self.redo_and_retry()
        return self.check_dispatches() + self.check_queue()

    def begin(self, night, numbers):
        """Tonight's queue also gets the orders that were declined last night, as a list of unpaid ones would."""
        orders = [{"number": n, "night": night, "declined": self.is_declined(n, night)} for n in numbers]
        orders += [{"number": n, "night": night} for n in self.declined(night - 1)]
        # guida asks first if a declined order once got a 502, since it cannot know that none was charged.
        options = ("--workflow", "billing", "--key", "number", "--again", "--yes")
        self.project.enqueue(orders, *options, queue="orders")
        self.project.write("tonight.json", json.dumps([{"number": n, "night": night} for n in numbers]))
        began = self.launched()
        self.operate("dispatch", "start", "charge", "--file", "tonight.json")
        self.fleet.keep_going_until(lambda: self.launched() > began)
        return began

    def is_declined(self, number, night):
        return number % 41 == 0 and 0 <= night < len(self.nights) - 1

    def declined(self, night):
        return [number for number in self.nights[night] if self.is_declined(number, night)]

    def operate(self, *command):
        self.fleet.commands.append(self.project.start(*command))

    def redo_and_retry(self):
        self.operate("dispatch", "redo", "charge")
        self.operate("dead-letter", "retry", "orders", "--all")

    def settle(self):
        def is_quiet():
            counts = self.project.counts("orders")
            with self.project.reading() as tx:
                busy = dispatches.open_ones(tx)
            return not (self.fleet.commands or counts.pending or counts.in_flight or busy)

        self.fleet.keep_going_until(is_quiet)
        return True

    def has_more_to_retry(self, night):
        return self.project.counts("orders").dead > len(self.declined(night)) or self.dispatches()[-1].failed

    def dispatches(self):
        with self.project.reading() as tx:
            return [
                one.counts
                for one in sorted(dispatches.latest(tx, None, None), key=lambda one: one.started_at)
            ]

    def launched(self):
        return sum(counts.launched for counts in self.dispatches())

    def progress(self):
        return self.launched(), self.project.counts("orders").done

    def check_dispatches(self):
        charged = Counter(charge["number"] for charge in self.service.charges("/charge"))
        assert [number for number, times in charged.items() if times > 1] == []
        listed = {"failed": set(), "unknown": set()}
        for record in self.project.json("dispatch", "failures", "charge", *ALL, code=None):
            listed[record["state"]].add(record["data"]["number"])
        failed, unknown = listed.values()
        assert failed & charged.keys() == set()
        assert set(range(self.size)) - failed - unknown == charged.keys() - unknown
        assert sum(counts.succeeded for counts in self.dispatches()) == len(charged.keys() - unknown)
        assert unknown & charged.keys(), "no fault came after a charge, so the run proves little"
        return (
            f"{self.fleet.sent.total():,} signals. Of {self.size:,} records in {len(self.dispatches())} dispatches, "
            f"none was charged twice; {len(failed)} are failed, and {len(unknown):,} unknown, "
            f"of which {len(unknown & charged.keys()):,} were charged. "
        )

    def check_queue(self):
        project, charges = self.project, self.service.charges("/keyed")
        assert sorted(charge["number"] for charge in charges) == list(range(self.size))
        assert project.results("totals") == {"orders": self.size, "cents": sum(range(self.size))}
        runs = sorted(project.json("ledger", "runs"), key=lambda run: run["startedAt"])
        assert len(runs) == len(self.nights)
        for night, run in enumerate(runs):
            items = project.json("ledger", "items", "--run", run["id"], *ALL)
            paid = {charge["number"]: "completed" for charge in charges if charge["night"] == night}
            account = {int(item["itemKey"]): item["state"] for item in items}
            assert account == paid | dict.fromkeys(self.declined(night), "dead")
            assert run["counts"] == Counter(account.values())
        assert project.json("ledger", "reconcile")["differences"] == []
        with project.reading() as tx:
            again = tx.value("SELECT COUNT(*) FROM tasks WHERE channel = 'worker' AND status <> 'succeeded'")
        return (
            f"{self.size:,} queue items were charged once each, through {again:,} attempts that did not succeed. "
            "Each night's ledger equals the books, and both counters are exact."
        )
