import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guida_cli.formats.records import RecordSource

from .strategies import json_values, quick

PAYLOAD = r'{"z": 9007199254740993, "a": 1.50, "e": 1e999, "half": "\ud800", "line": "a' + '\u2028b"}'


@pytest.mark.parametrize(
    ("name", "form"),
    [("a.jsonl", "{0}\r\n\r\n{0}"), ("a.json", "[{0},{0}]"), ("a.json", "{0}\n{0}\n"), ("a.json", "{0}{0}")],
)
def test_payloads_keep_their_text(files, name, form):
    assert files.texts(name, form.format(PAYLOAD)) == [PAYLOAD, PAYLOAD]


def test_an_indented_record_goes_on_one_line(files):
    records = files.records("a.json", '[\r\n  {\r\n    "a": "x  y",\r\n    "b": 1.0\r\n  },\r\n  2\r\n]')
    assert [(record.place, record.text) for record in records] == [(2, '{"a": "x  y","b": 1.0}'), (6, "2")]


def test_records_of_a_one_line_file_are_placed_by_position(files):
    with RecordSource(files.save("a.json", "[1, 2]\n")) as source:
        assert [source.where(record).rpartition("/")[2] for record in source] == [
            "a.json, record 1",
            "a.json, record 2",
        ]


def test_a_lone_object_is_one_record(files):
    assert files.values("a.json", '{\n"id": 1, "tags": ["a"]\n}') == [{"id": 1, "tags": ["a"]}]


def test_a_line_may_be_a_bare_url(files):
    assert files.values("a.jsonl", "1\nhttps://a.example\n") == [1, {"url": "https://a.example"}]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '1\n\n{"a": }\n', "a.jsonl, line 3: '{\"a\": }' is not JSON"),
        ("a.jsonl", "1\nNaN\n", "a.jsonl, line 2: 'NaN' is not JSON"),
        ("a.jsonl", "\x1b[2J\n", r"a.jsonl, line 1: '\x1b[2J' is not JSON"),
        ("a.jsonl", '[{"a": 1}]\n', "a.jsonl, line 1: the file's only line is a list of records"),
        ("a.json", "[\n1,\n]", "a.json, line 3: this is not JSON, at ']'"),
        ("a.json", "[\n1,\n{\n'a': 1}]", "a.json, line 4: this is not JSON"),
        ("a.json", "[1, 2, NaN]", "a.json, record 3: this is not JSON"),
        ("a.json", "[\n1,\n2", "a.json, line 3: the JSON stops short"),
        ("a.json", "[1]\n[2]\n", "a.json, line 2: there is more after the end of the list"),
        (
            "a.json",
            '{"total": 1, "data": {"items": [{}]}}',
            "a.json: the file is one object that holds a list",
        ),
        ("a.json", '{"a": {}, "b": {}}', "a.json: the file is one object that holds an object under each"),
    ],
)
def test_bad_or_ambiguous_json_is_refused(files, name, content, message):
    assert files.refusal(name, content).startswith(message)


@quick
@given(st.lists(json_values, max_size=5), st.sampled_from([None, 2]), st.integers(1, 40), st.booleans())
def test_a_list_reads_the_same_wherever_its_blocks_end(files, values, indent, block, ascii):
    text = json.dumps(values, indent=indent, ensure_ascii=ascii)
    with patch("guida_cli.formats.inputfile.BLOCK", block):
        records = files.records("a.json", text, encoding="utf-8")
    assert [record.value for record in records] == [json.loads(record.text) for record in records] == values
