import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guida_cli.config.schedules import parse_schedules
from guida_cli.errors import UsageError
from guida_cli.rules.schedules.expressions import BadExpression, Resolver
from guida_cli.rules.schedules.jobs import jobs_of
from tests.engine.schedules.conftest import at

PARAMETERS = {"region": "eu", "limit": 5, "odd": "${today()}"}


def resolved(text, now="2027-03-28T22:30:05Z"):
    return Resolver(PARAMETERS, "Europe/Berlin", at(now), at("2027-03-27T01:30Z")).resolve(text, "input")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("${today()} ${fechaHoy()}", "2027-03-29 2027-03-29"),
        ("${time()} ${hora('%H:%M')}", "00:30:05 00:30"),
        ("${now()}", "2027-03-29T00:30:05+02:00"),
        ("${planned()}", "2027-03-27T02:30:00+01:00"),
        ("${today(-1)} ${today('-1d')} ${today(days=-1)}", "2027-03-28 2027-03-28 2027-03-28"),
        ("${now('-24h')}", "2027-03-27T23:30:05+01:00"),
        ("${today(months=-1, format='%d.%m.%Y')}", "28.02.2027"),
        ("${today('+1w', '%d/%m {%Y}')}", "05/04 {2027}"),
        ("${now('%s')}", str(int(at("2027-03-28T22:30:05Z")))),
        ("${param('limit')}", 5),
        ("${param('limit') + 1} in ${parametro(\"region\")}", "6 in eu"),
        ("${param('none', 'x')}", "x"),
        ("${param('odd')}", "${today()}"),
        ("$${today()} costs $5", "${today()} costs $5"),
        ({"a": [{"b": "${param('region')}"}, 1]}, {"a": [{"b": "eu"}, 1]}),
    ],
)
def test_expressions_resolve_in_the_tasks_zone(text, value):
    assert resolved(text) == value


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("${todya()}", 'did you mean "today"'),
        ("${today}", r"write today\(\)"),
        ("${param('regoin')}", 'did you mean "region"'),
        ("${today()", "not closed"),
        pytest.param("${" + "-" * 499 + "1}", "nested too deeply|not an expression", id="deep"),
        ("${}", "not an expression"),
        ("${today('YYYY-MM-DD')}", "neither an offset"),
        ("${today('%Q')}", "not a field of a format"),
        ("${today(day=1)}", 'did you mean "days"'),
        ("${today(9999999)}", "out of range"),
        ("${open('x')}", 'no function "open"'),
        ("${today().upper()}", "no methods"),
        ("${9 ** 9}", "only calls"),
        ("${[1]}", "only calls"),
        ("${1 + 'a'}", "cannot be added"),
    ],
)
def test_a_wrong_expression_says_why(text, words):
    with pytest.raises(BadExpression, match=words):
        resolved(text)


PIECES = [
    "${",
    "}",
    "today(",
    "now(",
    "param(",
    ")",
    ")}",
    "'",
    "%",
    "d",
    "1",
    "1e999",
    "-",
    "+",
    ",",
    "days=",
    "years=",
    "format=",
    "*",
    "None",
    "''",
    "\0",
    "\\",
]


@settings(max_examples=600)
@given(
    st.lists(st.sampled_from(PIECES), max_size=5),
    st.sampled_from(["${today(%s)}", "${param(%s)}", "${%s}", "%s"]),
)
def test_any_expression_gives_a_value_or_an_error(pieces, frame):
    try:
        assert isinstance(resolved(frame % "".join(pieces)), str | int | float | None)
    except BadExpression as error:
        assert error.key == "input"


KEYS = "process command drain dispatch batch once every daily weekly monthly cron timezone except input input_file"
VALUES = [
    '""',
    '"x"',
    '"\\u0000"',
    "0",
    "-1",
    "1e308",
    "nan",
    "true",
    "[]",
    '[""]',
    "{}",
    '{a="${"}',
    "{a=inf}",
]
VALUES += ["0001-01-01", "9999-12-31T23:59:59Z", "[9999-12-31]", "02:30:00.5", '"02:30"', '"Europe"', '"5m"']


@settings(max_examples=600)
@given(
    st.dictionaries(
        st.sampled_from([*KEYS.split(), "timeout", "alerts"]), st.sampled_from(VALUES), max_size=3
    )
)
def test_any_task_is_planned_or_refused_by_name(table):
    lines = "".join(f"{key} = {value}\n" for key, value in ({"process": '"t.py"'} | table).items())
    jobs, problems = jobs_of(parse_schedules(f"[tasks.t]\n{lines}"))
    if problems:
        assert problems["t"].startswith("schedules.toml: tasks.t")
    elif timetable := jobs["t"].timetable:
        assert next(timetable.after(1.8e9), 2e9) > 1.8e9


@pytest.mark.parametrize("text", ["[tasks", "tasks = 3", "[task.a]", "a = " + "[" * 5000])
def test_a_file_that_is_wrong_as_a_whole_is_refused(text):
    with pytest.raises(UsageError, match=r"^schedules\.toml"):
        parse_schedules(text)
