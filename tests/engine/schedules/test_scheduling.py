"""Scheduling on the real store, with its clock set by hand."""

from contextlib import contextmanager

import pytest

from guida_cli.operations.schedules import scheduling
from guida_cli.rules.schedules.firing import MOST_QUEUED
from guida_cli.store import processes
from guida_cli.store.schedules import schedule_runs
from tests.engine.schedules.conftest import at, job_of, runs_of
from tests.harness import both_stores_long

pytestmark = both_stores_long

START = at("2027-01-01T00:00Z")
HOUR, DAY = 3600, 86400
HOURLY = 'cron = "0 * * * *"\ntimezone = "UTC"\n'


class Clockwork:
    """Times are seconds after START."""

    def __init__(self, project):
        self.project = project
        with self.moment(0) as tx:
            for id in "ab":
                processes.renew(tx, processes.ProcessRow(id, "host", 1), 10**9)

    @contextmanager
    def moment(self, seconds):
        with self.project.workspace.db.write() as tx:
            tx.now = START + seconds
            yield tx

    def load(self, lines, seconds=0):
        self.jobs = {"t": job_of(lines)}
        with self.moment(seconds) as tx:
            scheduling.adopt(tx, self.jobs.values())

    def start(self, seconds, process="a", **options):
        with self.moment(seconds) as tx:
            return [
                run for run in scheduling.fire(tx, self.jobs, process, **options) if run.status == "running"
            ]

    def work(self, seconds, **options):
        """Does everything that is due, and returns the planned times that ran."""
        ran = []
        while started := self.start(seconds, **options):
            [run] = started
            self.finish(run)
            ran.append(at(run.planned_at) - START)
        return ran

    def finish(self, run):
        with self.moment(0) as tx:
            schedule_runs.finish(tx, run.id, "succeeded", None)

    def statuses(self):
        return [run.status for run in runs_of(self.project)]


@pytest.fixture
def clock(project):
    return Clockwork(project)


def test_a_slightly_late_run_still_runs_and_only_once(clock):
    clock.load(HOURLY + 'missed = "skip"')
    assert clock.work(HOUR - 1) == []
    assert clock.work(HOUR + 2) == [HOUR]
    assert clock.start(HOUR + 2, process="b") == []
    assert clock.work(HOUR + 2 - 300) == clock.work(HOUR) == []
    assert clock.work(2 * HOUR) == [2 * HOUR]


@pytest.mark.parametrize(
    ("policy", "hours", "missed"),
    [
        ("once", [9], "each of 8 times from 2027-01-01T01:00"),
        ("skip", [], "each of 9 times"),
        ("all", range(1, 10), None),
    ],
)
def test_missed_times_follow_the_policy_and_are_recorded(clock, policy, hours, missed):
    clock.load(f'{HOURLY}missed = "{policy}"')
    assert clock.work(9 * HOUR + 600) == [hour * HOUR for hour in hours]
    reasons = [run.reason[: len(missed)] for run in runs_of(clock.project, status="missed")]
    assert reasons == ([missed] if missed else [])
    assert clock.work(9 * HOUR + 300) == []
    assert clock.work(10 * HOUR) == [10 * HOUR]


def test_a_year_of_missed_seconds_is_capped(clock):
    clock.load('every = "1s"\nmissed = "all"\ntimezone = "UTC"')
    clock.start(365 * DAY)
    assert clock.statuses() == ["missed", "running"] + ["queued"] * (MOST_QUEUED - 1)
    assert "from 2027-01-01T00:00:01+00:00 to 2027-12-31T23:58:20+00:00" in runs_of(clock.project)[0].reason


def test_a_clock_that_was_a_year_ahead_does_not_silence_a_task_once_it_is_put_right(clock):
    clock.load(HOURLY)
    assert clock.work(365 * DAY) == [365 * DAY]
    clock.load(HOURLY, 600)
    assert clock.work(HOUR) == [HOUR]


def test_a_tick_may_be_an_hour_late(clock):
    clock.load('daily = "02:00"\ntimezone = "UTC"\nmissed = "skip"')
    assert clock.work(3 * HOUR - 1, ticking=True) == [2 * HOUR]
    assert clock.work(DAY + 3 * HOUR + 1, ticking=True) == []
    assert clock.statuses() == ["succeeded", "missed"]


@pytest.mark.parametrize(("overlap", "ran"), [("skip", [180]), ("queue", [60, 120, 180])])
def test_times_that_a_tick_finds_together_follow_the_overlap_policy(clock, overlap, ran):
    clock.load(f'every = "1m"\noverlap = "{overlap}"', 0.4)
    assert clock.work(180.2, ticking=True) == ran
    assert "missed" not in clock.statuses()


def test_an_interval_survives_daily_restarts_and_an_edit_of_its_days_off(clock):
    fired = []
    for day in range(15):
        clock.load('every = "7d"\n' + ("except = [2027-12-25]" if day > 3 else ""), day * DAY + 5)
        fired += clock.work(day * DAY + 5)
    assert fired == [7 * DAY, 14 * DAY]


def test_an_edit_after_the_clock_went_back_fires_nothing_twice(clock):
    clock.load(HOURLY)
    assert clock.work(HOUR) == [HOUR]
    clock.load('cron = "0,30 * * * *"\ntimezone = "UTC"', HOUR - 300)
    assert clock.work(HOUR) == []
    assert clock.work(HOUR + 1800) == [HOUR + 1800]


def test_once_runs_once_whatever_is_edited_around_it(clock):
    clock.load('once = 2027-01-01T01:00:00\ntimezone = "UTC"', 2 * HOUR)
    assert clock.work(2 * HOUR) == [HOUR]
    clock.load('once = 2027-01-01T01:00:00\ntimezone = "Europe/Berlin"', 3 * HOUR)
    assert clock.work(3 * HOUR) == []


@pytest.mark.parametrize(
    ("overlap", "second"), [("skip", "skipped"), ("queue", "queued"), ("allow", "running")]
)
def test_overlap(clock, overlap, second):
    clock.load(f'{HOURLY}overlap = "{overlap}"')
    [first] = clock.start(HOUR)
    clock.start(2 * HOUR, process="b")
    assert clock.statuses() == ["running", second]
    clock.finish(first)
    assert clock.work(2 * HOUR + 1) == ([2 * HOUR] if overlap == "queue" else [])


def test_a_dead_processs_run_does_not_hold_up_later_ones(clock):
    clock.load(HOURLY)
    clock.start(HOUR, process="b")
    with clock.moment(HOUR) as tx:
        processes.remove(tx, ["b"])
    assert clock.work(2 * HOUR) == [2 * HOUR]
    assert clock.statuses() == ["interrupted", "succeeded"]


def test_history_is_bounded(clock, monkeypatch):
    monkeypatch.setattr(schedule_runs, "RUNS_KEPT", 2)
    clock.load(HOURLY)
    for hour in range(1, 5):
        clock.work(hour * HOUR)
    with clock.moment(0) as tx:
        schedule_runs.forget_old(tx, "t")
    assert [at(run.planned_at) - START for run in runs_of(clock.project)] == [3 * HOUR, 4 * HOUR]
