from datetime import UTC, date, datetime, timedelta
from itertools import islice, pairwise, product, takewhile
from zoneinfo import ZoneInfo, available_timezones

import pytest
from croniter import croniter
from hypothesis import example, given, settings
from hypothesis import strategies as st

from guida_cli.errors import UsageError
from guida_cli.rules.schedules import calendars
from guida_cli.rules.schedules.zones import with_offset
from tests.engine.schedules.conftest import at, job_of

ZONES = sorted(name for name in available_timezones() if "/" in name)


def times(lines, start, count, zone="Europe/Berlin"):
    job = job_of(f'timezone = "{zone}"\n{lines}')
    return [with_offset(time, job.zone) for time in islice(job.timetable.after(at(start)), count)]


def days(lines, count, start="2027-01-01T00:00Z"):
    return [time[:10] for time in times(lines, start, count)]


@pytest.mark.parametrize("lines", ['daily = "02:30"', "daily = 02:30:00", 'cron = "30 2 * * *"'])
def test_a_fixed_time_runs_once_on_the_days_when_clocks_change(lines):
    assert times(lines, "2027-03-27T12:00Z", 2) == ["2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"]
    assert times(lines, "2027-10-30T12:00Z", 2) == ["2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"]
    assert times(lines, "2027-10-31T02:10+01:00", 1) == ["2027-11-01T02:30:00+01:00"]


@pytest.mark.parametrize("start", ["2027-03-27T22:00Z", "2027-10-30T22:00Z"])
@pytest.mark.parametrize(
    ("lines", "step"),
    [
        ('cron = "*/15 * * * *"', 900),
        ('cron = "30 * * * *"', 3600),
        ('cron = "0 0-23 * * *"', 3600),
        ('every = "40m"', 2400),
    ],
)
def test_frequent_schedules_keep_their_pace_when_clocks_change(lines, step, start):
    assert {at(later) - at(earlier) for earlier, later in pairwise(times(lines, start, 30))} == {step}


def test_a_day_that_a_month_lacks_is_its_last():
    monthly = 'monthly = { day = 31, at = "06:00" }'
    assert days(monthly, 4) == ["2027-01-31", "2027-02-28", "2027-03-31", "2027-04-30"]
    assert days(monthly.replace("31", "29"), 2, "2028-01-30T00:00Z") == ["2028-02-29", "2028-03-29"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("0 9 * * 0", ["2027-01-03", "2027-01-10"]),
        ("0 9 * * 7", ["2027-01-03", "2027-01-10"]),
        ("0 9 * * 7-7", ["2027-01-03", "2027-01-10"]),
        ("0 9 * * SAT-sun", ["2027-01-02", "2027-01-03", "2027-01-09"]),
        ("0 9 5-5 jan-jan *", ["2027-01-05", "2028-01-05"]),
        ("0 6 29 2 *", ["2028-02-29", "2032-02-29"]),
        ("0 9 13 * 1", ["2027-01-04", "2027-01-11", "2027-01-13"]),
        ("0 9 */2 * 1", ["2027-01-11", "2027-01-25", "2027-02-01"]),
        ("0 9 * * 5/2", ["2027-01-01", "2027-01-03", "2027-01-08"]),
        ("0 9 * * 0-7", ["2027-01-01", "2027-01-02", "2027-01-03", "2027-01-04"]),
        ("0 9 1-31 * 1", ["2027-01-01", "2027-01-02"]),
        ("0 9 31 2 1", ["2027-02-01", "2027-02-08"]),
        ("@monthly", ["2027-02-01", "2027-03-01"]),
    ],
)
def test_cron_has_its_classic_meaning(line, expected):
    assert days(f'cron = "{line}"', len(expected)) == expected


def test_days_off_are_passed_over_by_every_kind():
    off = "except = [2027-01-02, '2027-01-04']\n"
    assert days(off + 'daily = "00:10"', 2) == ["2027-01-03", "2027-01-05"]
    assert days(off + 'weekly = { days = ["Monday", "thu"], at = "08:00" }', 2) == [
        "2027-01-07",
        "2027-01-11",
    ]
    assert days(off + "once = 2027-01-02T10:00:00", 1) == []
    assert times(off + 'every = "7s"', "2027-01-01T23:59:50+01:00", 2) == [
        "2027-01-01T23:59:57+01:00",
        "2027-01-03T00:00:05+01:00",
    ]


def test_once_is_in_the_tasks_zone_unless_it_has_an_offset():
    assert times("once = 2027-06-01T10:00:00", "2027-01-01T00:00Z", 2) == ["2027-06-01T10:00:00+02:00"]
    assert times('once = "2027-06-01 10:00Z"', "2027-01-01T00:00Z", 2) == ["2027-06-01T12:00:00+02:00"]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ('cron = "0 6 31 11 *"', "tasks.t.cron: '0 6 31 11 \\*' would never run"),
        ('cron = "0 0 9 * * *"', "tasks.t.cron: .* has 6 fields"),
        ('cron = "0 24 * * *"', "'24' cannot be the hour"),
        ('cron = "0 0 L * *"', "'l' cannot be the day of month"),
        ('cron = "0 0 15W * *"', "'15w' cannot be the day of month"),
        ('cron = "0 0 ? * 1"', "cannot be the day of month"),
        ('cron = "0 0 * * 5#3"', "'5#3' cannot be the day of week"),
        ('cron = "0 0 * * L5"', "'l5' cannot be the day of week"),
        ('cron = "H * * * *"', "'h' cannot be the minute"),
        ('cron = "R(0-9) * * * *"', "cannot be the minute"),
        ('cron = "0 0 * * * 0 2030"', "has 7 fields"),
        ('cron = "*/90 * * * *"', "does not fit in the minute field"),
        ('cron = "0 22-2 * * *"', "runs backwards"),
        ('daily = "24:00"', "tasks.t.daily: '24:00' is not a time of day"),
        ('weekly = { days = ["mo"], at = "08:00" }', "tasks.t.weekly: 'mo' is not a day"),
        ('monthly = { day = 32, at = "08:00" }', "tasks.t.monthly.day"),
        ("every = 0", "tasks.t.every: the shortest interval"),
        ('once = "tomorrow"', "tasks.t.once: 'tomorrow' is not a date"),
        ('timezone = "Europe/Berlim"', 'tasks.t.timezone: .* did you mean "Europe/Berlin"'),
        ('timezone = "new york"', 'did you mean "America/New_York"'),
        ('timezone = "../x"', "is not a time zone"),
        ('daily = "02:30"\ncron = "* * * * *"', '"daily" and "cron" do not go together'),
        ('dayly = "02:30"', 'tasks.t: unknown key "dayly"; did you mean "daily"'),
        ('overlap = "queued"', 'tasks.t.overlap: unknown value "queued"; did you mean "queue"'),
    ],
)
def test_a_wrong_timing_is_refused_with_its_task_and_key(lines, words):
    with pytest.raises(UsageError, match=words):
        job_of(lines)


@settings(max_examples=120)
@given(
    st.sampled_from(ZONES), st.integers(2026, 2036), st.sampled_from([0, 1, 2, 3, 12, 23]), st.integers(0, 59)
)
@example("Australia/Lord_Howe", 2027, 2, 15)
@example("America/Santiago", 2027, 0, 0)
@example("America/Nuuk", 2027, 23, 30)
@example("Antarctica/Troll", 2027, 1, 30)
def test_a_daily_task_fires_once_for_each_local_day(zone, year, hour, minute):
    timetable = job_of(f'timezone = "{zone}"\ndaily = "{hour}:{minute:02}"').timetable
    start = datetime(year, 1, 1, tzinfo=ZoneInfo(zone)).timestamp() - 1
    planned = list(islice(timetable.after(start), 365))
    assert all(earlier < later for earlier, later in pairwise(planned))
    for number, instant in enumerate(planned):
        wanted = datetime(year, 1, 1, hour, minute) + timedelta(number)
        before, then = (
            datetime.fromtimestamp(t, ZoneInfo(zone)).replace(tzinfo=None) for t in (instant - 1, instant)
        )
        assert before < wanted <= then or then == wanted


@settings(max_examples=60)
@given(
    st.sampled_from([*ZONES[::20], "Europe/Berlin", "America/Havana", "Australia/Lord_Howe"]),
    st.sampled_from(
        ['cron = "*/30 * * * *"', 'cron = "0,30 0-3 * * *"', 'every = "7h"', 'cron = "5 */2 * * 0"']
    ),
    st.sampled_from([date(2027, 3, 10), date(2027, 10, 1)]),
)
def test_planned_times_rise_and_each_leads_to_the_next(zone, lines, day):
    timetable = job_of(f'timezone = "{zone}"\nexcept = [{day + timedelta(3)}]\n{lines}').timetable
    start = at(f"{day}T00:00Z")
    planned = list(takewhile(lambda time: time < start + 40 * 86400, timetable.after(start)))
    for earlier, later in pairwise(planned):
        assert earlier < later == next(timetable.after(earlier, earlier))


def field(least, most):
    number = st.integers(least, most)
    ranges = st.tuples(number, number, st.integers(1, 3)).filter(lambda r: r[0] + r[2] <= r[1] < most)
    terms = st.one_of(number.map(str), ranges.map(lambda r: "{}-{}/{}".format(*r)))
    return st.just("*") | st.lists(terms, min_size=1, max_size=2).map(",".join)


@pytest.mark.parametrize("first", range(8))
def test_every_range_of_weekdays_has_its_classic_meaning(first):
    for last, step in product(range(first, 8), range(1, 9)):
        expected = {day % 7 for day in range(first, last + 1, step)}
        assert calendars.cron(f"0 0 * * {first}-{last}/{step}").weekdays == expected


@given(field(0, 59), field(0, 23), field(1, 28), field(1, 12), field(0, 5))
def test_cron_agrees_with_croniter_in_utc(minute, hour, day, month, weekday):
    line = f"{minute} {hour} {day} {month} {weekday}"
    theirs = croniter(line, datetime(2027, 1, 1, tzinfo=UTC))
    expected = [theirs.get_next(datetime).isoformat() for _ in range(5)]
    assert times(f'cron = "{line}"', "2027-01-01T00:00Z", 5, "UTC") == expected


@settings(max_examples=300)
@given(st.lists(st.text("0123*/-,janmo²L?", min_size=1, max_size=4) | st.just("*"), min_size=4, max_size=6))
def test_any_cron_line_is_read_or_refused_in_words(fields):
    try:
        assert calendars.cron(" ".join(fields)).times
    except ValueError as error:
        assert any(words in str(error) for words in ("cannot be", "fields", "backwards", "fit", "never"))
