"""Random operations on a real store: no item is ever lost, doubled, or at odds with the ledger."""

from collections import Counter
from contextlib import contextmanager
from functools import partial

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from guida_cli.engine.execution import outcomes
from guida_cli.operations.work import enqueueing
from guida_cli.rules.work import transitions
from guida_cli.store import processes, schema
from guida_cli.store.ledger import ledger, ledger_audit, ledger_runs
from guida_cli.store.results import results
from guida_cli.store.work import checkouts, enqueue, holds, items, lanes, queues, states, tasks
from tests.harness import both_stores_long

FIELDS = ledger.Fields("w", "run", "first")
KEYS = st.sampled_from("abcdef")
GROUPS = st.sampled_from(["", "x", "y"])
PROCESSES = st.sampled_from(["one", "two"])
REASONS = st.sampled_from(["why", None, None])
TRANSITIONS = st.sampled_from(
    [
        transitions.COMMITTED,
        transitions.failed("no"),
        transitions.ItemTransition("waiting", "again", 5),
        transitions.deferred(0),
        transitions.released(0),
    ]
)


class Items(RuleBasedStateMachine):
    def __init__(self, workspace):
        super().__init__()
        self.workspace = workspace
        self.now = 1000.0
        self.total = 0
        self.commits = 0
        self.lent = []
        with self.write() as tx:
            for table in reversed(schema.data_tables(tx)):
                tx.run(f"DELETE FROM {table}")
            self.first_id = tx.last_id("items") or 0
            ledger_runs.start(tx, "run", "w", None)

    @contextmanager
    def write(self):
        with self.workspace.db.write() as tx:
            tx.now = self.now
            yield tx

    @rule(
        keys=st.lists(KEYS, min_size=1),
        group=GROUPS,
        priority=st.integers(0, 1),
        delay=st.sampled_from([0, 5]),
        again=st.booleans(),
    )
    def add(self, keys, group, priority, delay, again):
        entries = [enqueueing.enveloped("1", FIELDS, key, group) for key in keys]
        with self.write() as tx:
            self.total += enqueue.add(tx, "q", entries, enqueue.Options(priority, delay, None, again, FIELDS))

    @rule(
        process=PROCESSES,
        wanted=st.integers(1, 3),
        order=st.builds(lanes.DequeueOrder, st.booleans(), st.sampled_from([0, 3])),
    )
    def take(self, process, wanted, order):
        with self.write() as tx:
            processes.renew(tx, processes.ProcessRow(process, "host", 1), 30)
            eligible = queues.snapshot(tx, "q").counts.eligible
            suspects = tx.value("SELECT COUNT(*) FROM items WHERE crashes >= 2")
            taken = checkouts.take(tx, "q", wanted, checkouts.Claimant(process, "worker", "s", order))
        assert len(taken) <= min(eligible, wanted)
        assert suspects or (
            bool(taken) == bool(eligible) and (order.cooldown or len(taken) == min(eligible, wanted))
        )
        assert not {one.id for one in taken} & {one.id for one, _, valid in self.lent if valid}
        self.lent += [(one, process, True) for one in taken]

    @precondition(lambda self: self.lent)
    @rule(data=st.data(), transition=TRANSITIONS, hand_on=st.booleans())
    def give_verdict(self, data, transition, hand_on):
        checkout, _, valid = self.lent.pop(data.draw(st.integers(0, len(self.lent) - 1)))
        writes = []
        if transition.state == "done":
            writes.append(results.Put("out", str(checkout.token), "1"))
            if hand_on:
                writes.append(partial(self.hand_on, items.from_row(checkout.row).data["itemKey"]))
        writes = checkouts.AttemptWrites([checkouts.ItemUpdate(checkout, transition)], writes)
        with self.write() as tx:
            assert outcomes.save(tx, [outcomes.Outcome(tasks.End(checkout.token, "succeeded"), writes)]) == [
                valid
            ]
        self.commits += valid and transition.state == "done"

    def hand_on(self, key, tx):
        fields = ledger.Fields("w", "run", "second")
        self.total += enqueue.add(
            tx, "q", [enqueueing.enveloped("2", fields, key, "")], enqueue.Options(workflow=fields)
        )

    @rule(process=PROCESSES)
    def crash(self, process):
        with self.write() as tx:
            processes.remove(tx, [process])
        self.lent = [(one, owner, valid and owner != process) for one, owner, valid in self.lent]

    @rule(kind=st.sampled_from(["item", "group", "run"]), id=st.integers(1, 8), reason=REASONS)
    def hold_or_release(self, kind, id, reason):
        with self.write() as tx:
            if kind == "item":
                holds.set_on_items(tx, items.Selection("q", [self.first_id + id]), reason)
            elif kind == "group":
                holds.set_on_group(tx, "q", "x", reason)
            else:
                holds.set_on_run(tx, "run", reason)

    @rule(seconds=st.sampled_from([1, 10]))
    def wait(self, seconds):
        self.now += seconds

    @rule(ids=st.lists(st.integers(1, 8), unique=True, min_size=1))
    def retry(self, ids):
        with self.write() as tx:
            enqueue.revive(tx, [self.first_id + id for id in ids])

    @rule(id=st.integers(1, 8))
    def remove(self, id):
        with self.write() as tx:
            self.total -= enqueue.remove(
                tx, [self.first_id + id], [*states.WAITING, "done", *states.DEAD_LETTERS]
            )

    @invariant()
    def everything_adds_up(self):
        with self.write() as tx:
            held_groups, run_held = dict(holds.groups(tx, "q")), ledger_runs.get(tx, "run").held
            cooling = {row[0] for row in lanes.cooling(tx, "q", 10)}
            found = Counter()
            for state, group, due, hold in tx.rows("SELECT state, group_key, due_at, hold_reason FROM items"):
                if state in states.WAITING:
                    waits = due > self.now or group in cooling
                    state = (
                        "held"
                        if hold or run_held or group in held_groups
                        else "delayed"
                        if waits
                        else "eligible"
                    )
                found[state] += 1
            counts = queues.snapshot(tx, "q").counts
            kept = Counter(eligible=counts.eligible, delayed=counts.delayed, held=counts.held)
            kept.update(
                running=counts.in_flight, done=counts.done, dead=counts.dead, superseded=counts.superseded
            )
            assert kept == found and found.total() == self.total
            assert counts.in_flight == sum(valid for *_, valid in self.lent)
            assert results.count(tx, "out") == self.commits
            # Reopening an item whose second stage is unfinished leaves that one behind, as reconcile says.
            assert not [one for one in ledger_audit.differences(tx) if "at another stage" not in one.problem]

    @invariant()
    def peeking_shows_what_waking_would(self):
        def peek(tx):
            return items.get(tx, items.in_order(tx, "q", states.WAITING, None)), items.in_order(
                tx, "q", ["ready"], 2
            )

        with self.workspace.db.write(keep=False) as tx:
            tx.now = self.now
            before = peek(tx)
            lanes.wake_and_choose(tx, "q", 0, lanes.DequeueOrder())
            assert peek(tx) == before
            assert not tx.rows(
                "SELECT * FROM lanes WHERE ready = 0 AND group_key <> '' AND cool_until IS NULL"
            )


@both_stores_long
def test_no_item_is_lost_doubled_or_at_odds_with_the_ledger(project):
    steps = settings(max_examples=40, stateful_step_count=50)
    run_state_machine_as_test(lambda: Items(project.workspace), settings=steps)
