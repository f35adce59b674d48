"""Whatever a config, a path or an argument holds, the answer is a result or an error in words."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guida_cli.config.browser import BrowserOptions
from guida_cli.config.queues import PoolConfig, load_queues
from guida_cli.errors import UsageError
from guida_cli.rules import fields
from tests.harness import both_stores_long

ODD = st.sampled_from(
    [
        "",
        "x",
        "\0",
        "\ud800",
        "5m",
        "http://[",
        "http://h:99999",
        "../x",
        0,
        1,
        -1,
        10**400,
        1e-320,
        float("nan"),
        float("inf"),
        True,
        None,
        [],
        [[]],
        {},
        {"": ""},
    ]
)


def tables(model):
    keys = [field.encode_name for field in msgspec.structs.fields(model)]
    return st.dictionaries(st.sampled_from(keys), ODD, max_size=2)


@settings(max_examples=300)
@given(pool=tables(PoolConfig), browser=tables(BrowserOptions))
def test_any_pool_is_read_or_refused_by_name(tmp_path_factory, pool, browser):
    path = tmp_path_factory.mktemp("pool") / "queues.json"
    path.write_text(json.dumps({"pools": [{"queue": "q", "script": "a.js", "browser": browser} | pool]}))
    try:
        [read] = load_queues(path).pools
    except UsageError as error:
        assert str(error).startswith("queues.json: ")
    else:
        assert read.concurrency >= 1 and read.timeout > 0 and read.per_minute >= 0


@pytest.mark.parametrize(
    ("file", "text", "place"),
    [
        ("queues.json", r'{"pools": [{"queue": "q", "script": "\ud800.py"}]}', 'the value of "script"'),
        ("schedules.toml", r'dispatchers.d.child = "\u0000"', "dispatchers.d.child"),
        ("schedules.toml", r"""tasks.t.batch = {consumer = "a.py", source = "${'\\0'}"}""", "batch.source"),
    ],
)
def test_a_name_that_no_file_can_have_is_refused(project, file, text, place):
    project.write(file, text)
    done = project.guida("check", code=2)
    assert place in done.stdout + done.stderr


@both_stores_long
def test_an_argument_that_is_not_utf8_is_refused(project):
    project.pool("a.py", "")
    assert "not UTF-8" in project.guida("tasks", "list", "--queue", "\udcff", code=2).stderr


@given(st.lists(st.sampled_from(["a", "B", ".", "0", "1", "²", "٣", "[]", "?", "@", "9" * 5000]), max_size=6))
def test_any_path_picks_a_part_of_the_record_or_names_itself(steps):
    leaf = {"b": 7}
    record, path = {"a": [leaf]}, "".join(steps)
    try:
        picked = fields.mapped(record, {"x": path})["x"]
    except UsageError as error:
        assert f'no field "{path.removesuffix("[]")}"' in str(error)
    else:
        assert picked in (record, [record], [leaf], leaf, 7, [7], None, [])
