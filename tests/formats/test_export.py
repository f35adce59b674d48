import codecs
import csv
import io
import json
import resource
import subprocess
from functools import partial

import openpyxl
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from guida_cli.errors import UsageError
from guida_cli.formats.export import WRITE_FORMATS, Row, write_rows

from .strategies import awkward_text, json_values, quick

MADE, CHANGED = "2027-05-01T10:00:00.000Z", "2027-05-02T10:00:00.000Z"
SEEN = "2027-05-03T10:00:00.000Z"
FORMULAS = ["=1+1", "+49 30", "-2+3", "@SUM(A1)", " =1", "\t=1"]


def export(format, *data, key="k", out=None):
    out = out or io.BytesIO()
    assert write_rows((Row(key, text, MADE, CHANGED, SEEN) for text in data), format, out) == len(data)
    return out.getvalue()


def csv_rows(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def sheets(content):
    return openpyxl.load_workbook(io.BytesIO(content)).worksheets


def test_json_lines_pass_the_data_through():
    data = '{"z": 9007199254740993, "a": 1.50}'
    line = f'{{"key":"k","data":{data},"createdAt":"{MADE}","updatedAt":"{CHANGED}","seenAt":"{SEEN}"}}\n'
    assert export("jsonl", data, data).decode() == line * 2


def test_an_empty_collection_is_still_a_sound_file():
    assert export("jsonl") == b""
    assert json.loads(export("json")) == yaml.safe_load(export("yaml")) == []
    assert csv_rows(export("csv")) == [["key", "createdAt", "updatedAt", "seenAt"]]
    assert list(sheets(export("xlsx"))[0].values) == [("key", "createdAt", "updatedAt", "seenAt")]


def test_every_field_of_any_row_has_a_column():
    content = export(
        "csv", '{"key": "mine", "a": 1.50}', '{"b": [1, {"c": 1e5}], "a": true, "_key": null}', '"x"'
    )
    assert csv_rows(content) == [
        ["__key", "key", "a", "b", "_key", "data", "createdAt", "updatedAt", "seenAt"],
        ["k", "mine", "1.50", "", "", "", MADE, CHANGED, SEEN],
        ["k", "", "true", '[1,{"c":1e5}]', "", "", MADE, CHANGED, SEEN],
        ["k", "", "", "", "", "x", MADE, CHANGED, SEEN],
    ]


@pytest.mark.parametrize("text", FORMULAS)
def test_text_never_becomes_a_formula(text):
    data = json.dumps({text: text})
    header, row = csv_rows(export("csv", data, key=text))
    assert header[1] == row[0] == row[1] == "'" + text
    [sheet] = sheets(export("xlsx", data, key=text))
    assert {(sheet[at].value, sheet[at].data_type) for at in ("B1", "A2", "B2")} == {(text, "s")}


def test_negative_numbers_stay_numbers():
    data = '{"a": -5, "b": -1.5e-3, "from a CSV cell": "-2.50"}'
    assert csv_rows(export("csv", data))[1][1:4] == ["-5", "-1.5e-3", "-2.50"]
    assert list(sheets(export("xlsx", data))[0].values)[1][1:3] == (-5, -0.0015)


@pytest.mark.parametrize(
    ("number", "cell"),
    [
        ("999999999999999", 999999999999999),
        ("0.30000000000000004", 0.30000000000000004),
        ("1234567890123456", "1234567890123456"),
        ("0.1234567890123456789", "0.1234567890123456789"),
        ("1e999", "1e999"),
        ("1e-9999999999999999999999", "1e-9999999999999999999999"),
    ],
)
def test_a_number_that_a_spreadsheet_would_round_is_text(number, cell):
    assert sheets(export("xlsx", number))[0]["B2"].value == cell


@pytest.mark.parametrize("format", WRITE_FORMATS)
def test_long_ids_and_awkward_text_read_back(files, format):
    text = "a\0\x1b[31m[/x]\r\n_x0041_\ufffe😀"
    data = json.dumps({"id": 9007199254740993, "text": text, "half\ud800": "\udc00"})
    [row] = files.values(f"a.{format}", export(format, data, key="\ud800"))
    fields = row.get("data", row)
    assert (str(fields["id"]), fields["text"]) == ("9007199254740993", text)
    if format in ("json", "jsonl"):
        assert (row["key"], fields["half\ud800"]) == ("\ud800", "\udc00")
    else:
        assert (row["key"], fields[r"half\ud800"]) == (r"\ud800", r"\udc00")


def test_csv_has_a_byte_order_mark_only_where_excel_needs_one():
    assert export("csv", '"plain"').startswith(b"key,")
    assert export("csv", '"é"').startswith(codecs.BOM_UTF8)
    assert export("csv", r'"\u00e9"').startswith(codecs.BOM_UTF8)


def test_csv_on_a_terminal_shows_escapes_as_text():
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    assert csv_rows(export("csv", r'"\u001b[2J"', out=Terminal()))[1][1] == r"\x1b[2J"


@pytest.mark.parametrize("format", WRITE_FORMATS)
def test_an_export_can_go_to_a_pipe(files, format):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cat:
        write_rows([Row("k", "1", MADE, CHANGED, SEEN)], format, cat.stdin)
        content, _ = cat.communicate()
    assert [row["key"] for row in files.values("a", content)] == ["k"]


def test_rows_that_a_sheet_cannot_hold_go_on_the_next(monkeypatch):
    monkeypatch.setattr("guida_cli.formats.writers.workbook.ROWS_A_SHEET", 2)
    columns = [[cell.value for cell in sheet["B"]] for sheet in sheets(export("xlsx", *"12345"))]
    assert columns == [["data", 1, 2], ["data", 3, 4], ["data", 5]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"html": "x" * 32_768}, "'html' of the row 'k' is longer than"),
        (dict.fromkeys(map(str, range(16_382))), "need 16,386 columns"),
    ],
)
def test_what_xlsx_cannot_hold_is_refused_before_anything_is_written(data, message):
    out = io.BytesIO()
    with pytest.raises(UsageError, match=message):
        export("xlsx", json.dumps(data), out=out)
    assert out.getvalue() == b""


def test_an_unknown_format_is_refused():
    with pytest.raises(UsageError, match="Use one of jsonl, json"):
        export("pdf")


@quick
@given(awkward_text, st.lists(json_values, max_size=3))
def test_json_and_yaml_read_back_as_the_same_values(files, key, values):
    rows = [
        {"key": key, "data": value, "createdAt": MADE, "updatedAt": CHANGED, "seenAt": SEEN}
        for value in values
    ]
    data = [json.dumps(value) for value in values]
    assert json.loads(export("json", *data, key=key)) == rows
    content = export("yaml", *data, key=key)
    assert yaml.safe_load(content) == files.values("a.yaml", content) == rows


@pytest.mark.parametrize("room", [None, 100_000], ids=["for the workbook", "for its temporary files"])
def test_a_full_disk_stops_a_workbook_with_a_plain_message(project, room):
    project.run("a.py", "def main(g): g.store.put('c', 'k', {f'c{n}': 1 for n in range(3000)})")
    limit = room and partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
    place = "a.xlsx" if room else "/dev/full"
    done = project.guida("store", "export", "c", "-o", place, "--format", "xlsx", code=1, preexec_fn=limit)
    assert done.stderr.startswith("guida: cannot write") and done.stderr.count("\n") == 1
