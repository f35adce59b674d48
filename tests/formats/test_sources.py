import contextlib
import gzip
import io
import os
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.formats.inputfile import BLOCK
from guida_cli.formats.records import READ_FORMATS, RecordSource, record_from_argument

from .strategies import quick

A, B = "https://a.example/1", "https://a.example/2"
PAGES = [{"url": A}, {"url": B}]
SAMPLES = {
    "csv": f"url\n{A}\n{B}\n",
    "tsv": f"url\t\n{A}\t\n{B}\t\n",
    "json": f'[\n{{"url": "{A}"}},\n{{"url": "{B}"}}\n]',
    "jsonl": f'{{"url": "{A}"}}\n{{"url": "{B}"}}\n',
    "yml": f"# pages\n- url: {A}\n- url: {B}\n",
    "xml": f"<urlset><url><loc>{A}</loc></url><url><loc>{B}</loc></url></urlset>",
    "txt": f"# pages\n{A}\n\n  {B}  \r\n",
}


@pytest.mark.parametrize("extension", SAMPLES)
def test_the_format_comes_from_the_extension_or_the_content(files, extension):
    content = SAMPLES[extension]
    assert files.values(f"a.{extension.upper()}", content) == PAGES
    assert files.values("a", content.encode("utf-16")) == PAGES
    assert files.values(f"a.{extension}.gz", gzip.compress(content.encode())) == PAGES


def test_a_named_format_beats_the_extension(files):
    assert files.values("a.json", SAMPLES["csv"], format="CSV") == PAGES


def test_standard_input_is_read(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SAMPLES["jsonl"].encode())))
    with RecordSource(None) as source:
        assert [source.where(record) for record in source] == [
            "standard input, line 1",
            "standard input, line 2",
        ]


def test_a_pipe_is_read(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    writer = threading.Thread(target=pipe.write_text, args=[SAMPLES["csv"]])
    writer.start()
    with RecordSource(pipe) as source:
        assert [record.value for record in source] == PAGES
    writer.join()


@pytest.mark.parametrize(
    ("name", "start", "record", "end"),
    [
        ("a.csv", "url\n", f"{A}\n", ""),
        ("a.jsonl", "", f'"{A}"\n', ""),
        ("a.json", "[", f'"{A}",', "1]"),
        ("a.yaml", "", f"- {A}\n", ""),
        ("a.xml", "<urlset>", f"<url><loc>{A}</loc></url>", "</urlset>"),
    ],
)
def test_records_come_before_the_file_has_been_read(files, name, start, record, end):
    with RecordSource(files.save(name, start + record * (4 * BLOCK // len(record)) + end)) as source:
        positions = [source.position for _ in source]
        assert positions[0] < source.size / 2
        assert positions[-1] == source.size


def test_a_line_that_is_no_url_is_refused(files):
    assert files.refusal("a.txt", f"{A}\nfile:///a\n").startswith("a.txt, line 2: 'file:///a' is not a URL")
    assert files.refusal("a.txt", f"a.example\n{A}\n").startswith("a.txt, line 1: 'a.example' is not a URL")


@pytest.mark.parametrize("text", ["é", "€5", "£", "Größe", "äöüß", "São João", "“hi” — ok…", "ÉÈÀ"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("rows_above", [0, BLOCK // 4 - 2, BLOCK // 3])
def test_a_little_accented_text_is_decoded_wherever_it_is(files, text, encoding, rows_above):
    content = "no,x\n" + "1,a\n" * rows_above + f"2,{text}\n"
    assert files.values("a.csv", content.encode(encoding))[-1]["x"] == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Иван", "cp1251"), ("Wrocław", "cp1250"), ("Müller", "mac_roman"), ("東京都", "cp932")],
)
def test_other_code_pages_must_be_named(files, text, encoding):
    content = f"id,name\n1,{text}\n".encode(encoding)
    assert "a.csv, line 2" in files.refusal("a.csv", content)
    assert files.values("a.csv", content, encoding=encoding) == [{"id": "1", "name": text}]


def test_a_bad_byte_in_utf8_is_refused_and_does_not_garble_the_rest(files):
    assert "--encoding" in files.refusal("a.csv", "x\nRenée\n".encode() + b"caf\xe9\n")
    late = "x\r\nRenée\r\n".encode() + b"abc\r\n" * 50_000 + b"caf\xe9\r\n"
    assert files.refusal("a.csv", late).startswith("a.csv, line 50003: this is not utf-8 text")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1", {}, "old .xls workbook"),
        ("url\n".encode("utf-16-le"), {}, "--encoding utf-16-le"),
        (gzip.compress(b"url\n" * 99, mtime=0)[:-9], {}, "damaged"),
        (b"PK\x03\x04 and no more", {}, "not an xlsx or ods workbook"),
        (b"some words\nand more\n", {}, "line 1: 'some words' is not JSON"),
        (b"a,b\n1,2\n", {"sheet": "One"}, "--sheet is for xlsx"),
        (b"", {"format": "pdf"}, "Use one of csv, tsv"),
        (b"", {"encoding": "rot13"}, "'rot13' is not an encoding"),
    ],
)
def test_unreadable_input_is_explained(files, content, options, message):
    assert message in files.refusal("a", content, **options)


def test_a_missing_file_and_a_folder_are_explained(tmp_path):
    for path, cause in [(tmp_path / "gone.csv", "No such file"), (tmp_path, "Is a directory")]:
        with pytest.raises(UsageError, match=cause), RecordSource(path):
            pass


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("a.csv", "a\n"),
        ("a.jsonl", '1\n"'),
        ("a.json", '[\n"'),
        ("a.yaml", "- a\n- "),
        ("a.xml", "<urlset>\n<url>"),
    ],
)
def test_a_huge_record_is_refused_before_its_end(files, name, start):
    path = files.save(name, start + "x" * (jsontext.MAX_BYTES * 5 // 2))
    with RecordSource(path) as source:
        with pytest.raises(UsageError, match="line 2: the data is larger than the limit of 16 MiB"):
            list(source)
        assert source.position < source.size
    path.unlink()


@pytest.mark.parametrize(
    ("name", "form"), [("a.jsonl", "1\n{}"), ("a.json", "[1,\n{}]"), ("a.yaml", "- 1\n- {}")]
)
def test_nesting_is_limited(files, name, form):
    def nested(depth):
        return form.format("[" * depth + "]" * depth)

    assert len(files.values(name, nested(jsontext.MAX_DEPTH))) == 2
    for depth in (jsontext.MAX_DEPTH + 1, 100_000):
        assert "line 2: the data is nested deeper" in files.refusal(name, nested(depth))


@pytest.mark.parametrize("format", READ_FORMATS)
@quick
@given(st.sampled_from(list(SAMPLES.values())), st.integers(0, 80), st.integers(0, 9), st.binary(max_size=4))
def test_a_damaged_file_gives_sound_records_or_a_message(files, format, sample, at, cut, noise):
    content = sample.encode()[:at] + noise + sample.encode()[at + cut :]
    with contextlib.suppress(UsageError):
        for record in files.records("a", content, format=format):
            assert jsontext.loads(record.text.encode()) == record.value
            assert "\n" not in record.text


@pytest.mark.parametrize(
    ("argument", "text"),
    [
        (A, f'{{"url":"{A}"}}'),
        ('{"id": 9007199254740993,\n  "due": 1.50}', '{"id": 9007199254740993,"due": 1.50}'),
        ("7", "7"),
    ],
)
def test_an_argument_is_json_or_a_url(argument, text):
    assert record_from_argument(argument).text == text


@pytest.mark.parametrize(
    "argument", ["", "orders.csv", "{id: 7}", "NaN", "file:///a", '"\udce9"', A + "\udce9"]
)
def test_any_other_argument_is_refused(argument):
    with pytest.raises(UsageError, match="neither JSON nor"):
        record_from_argument(argument)
