import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from .strategies import quick

PEOPLE = [
    {"id": "01067", "name": "Müller, Jo", "due": "1,5"},
    {"id": "2", "name": "Renée", "due": ""},
]
CLEAN = 'id,name,due\n01067,"Müller, Jo","1,5"\n2,Renée,\n'
SEMICOLONS = "id;name;due\n01067;Müller, Jo;1,5\n2;Renée;\n"
URLS = ["https://a.example/1", "https://a.example/2;s=1?at=1,2", "https://a.example/3,4"]

SAVED_AS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "pipes": SEMICOLONS.replace(";", "|"),
    "sep line": "sep=~\r\n" + SEMICOLONS.replace(";", "~"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows-1252": SEMICOLONS.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "double-spaced": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "title": "Open bills\n\n" + CLEAN,
    "title with a comma": "Open bills, May\n\n" + SEMICOLONS,
    "padded title": "Open bills;;\n" + SEMICOLONS,
    "labels": "Open bills,,\nSaved:,2027-05-01,\n,,\n" + CLEAN,
    "comments": "# Saved: May 1, 2027\n# by the shop\n" + CLEAN,
    "empty rows": "\n,,\n" + CLEAN.replace("\n2", "\n\n  \n , ,\n2") + ",,\n,,\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "empty first column": ";id;name;due\n;01067;Müller, Jo;1,5\n;2;Renée;\n",
    "rows that end in a separator": "id;name;due\n01067;Müller, Jo;1,5;\n2;Renée;;\n",
    "spaces after separators": 'id, name, due\n01067, "Müller, Jo", "1,5"\n2, Renée, \n',
    "spaces around names": CLEAN.replace("id,name", " id ,name "),
    "pandas": ',id,name,due\n0,01067,"Müller, Jo","1,5"\n1,2,Renée,\n',
    "R": '"";"id";"name";"due"\n"1";"01067";"Müller, Jo";1,5\n"7";"2";"Renée";\n',
    "a row of dashes": CLEAN.replace("\n0", "\n-,,-\n0"),
    "underlined": CLEAN.replace("\n0", "\n--,----,---\n0"),
    "joined files": CLEAN.replace("\n2", "\n\ufeffid,name,due\n2"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(files, way):
    assert files.values("a.csv", SAVED_AS[way]) == PEOPLE


def test_cells_stay_text(files):
    cells = ["01067", "1e5", "NO", "12:30", "2027-05-01", "9007199254740993", " x ", "a\0\x1b[2J"]
    values = files.values("a.csv", "n,cell\n" + "".join(f"1,{cell}\n" for cell in cells))
    assert [value["cell"] for value in values] == cells


def test_a_record_is_placed_on_its_first_line(files):
    records = files.records("a.csv", 'sep=,\na,b\n1,"x\ny"\n\n2,z\n')
    assert [(record.place, record.value["b"]) for record in records] == [(3, "x\ny"), (6, "z")]


@pytest.mark.parametrize("top", ["", "url\n", "url\n\n", "Pages\n\nurl\n", "# mine\nurl\n"])
def test_a_column_of_urls_needs_no_header_and_no_quotes(files, top):
    assert files.values("a.csv", top + "\n".join(URLS)) == [{"url": url} for url in URLS]


@pytest.mark.parametrize(
    ("name", "content", "values"),
    [
        ("a.csv", "zip\n01067\n10115\n", [{"zip": "01067"}, {"zip": "10115"}]),
        ("a.csv", "name\nname\n", [{"name": "name"}]),
        ("a.tsv", "name\nSmith, Jo\n", [{"name": "Smith, Jo"}]),
        ("a.csv", "#,name\n1,Jo\n", [{"#": "1", "name": "Jo"}]),
        ("a.csv", "land,2026\nDE,5\n", [{"land": "DE", "2026": "5"}]),
        ("a.csv", 'id,"a;b"\n1,"c;d"\n', [{"id": "1", "a;b": "c;d"}]),
        (
            "a.csv",
            "id,tags\n1,a;b;c\n2,d;e;f\n",
            [{"id": "1", "tags": "a;b;c"}, {"id": "2", "tags": "d;e;f"}],
        ),
        ("a.csv", 'item,size\nTV,55"\n', [{"item": "TV", "size": '55"'}]),
        ("a.csv", "firm,land\nTotal,FR\n", [{"firm": "Total", "land": "FR"}]),
        (
            "a.csv",
            "Name:,Town:\n\nJo,Ely\n\nAl,Rye",
            [{"Name:": "Jo", "Town:": "Ely"}, {"Name:": "Al", "Town:": "Rye"}],
        ),
        ("a.txt", "Open bills\n\nid;name\n1;Jo\n", [{"id": "1", "name": "Jo"}]),
        (
            "a.csv",
            ",mpg\nFiat,32\nVolvo,21\n",
            [{"index": "Fiat", "mpg": "32"}, {"index": "Volvo", "mpg": "21"}],
        ),
        ("a.csv", ",town\n01067,Dresden\n", [{"index": "01067", "town": "Dresden"}]),
        ("a.csv", "sign\n-\n", [{"sign": "-"}]),
        ("a.tsv", 'a\tb\n"x"\t"Best" pick\n', [{"a": '"x"', "b": '"Best" pick'}]),
        ("a.tsv", 'a\tb\n"x\ty"\t"say ""hi"""\n', [{"a": "x\ty", "b": 'say "hi"'}]),
        ("a.csv", "id,name\n", []),
        ("a.csv", "", []),
    ],
)
def test_tables_that_resemble_something_else(files, name, content, values):
    assert files.values(name, content) == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,a\n1,2,3\n", "line 1: two columns are named 'a'"),
        ("a,,c\n1,2,3\n", "line 2: column 2 holds '2' but has no name on line 1"),
        ("a,b\n1,2\n1,2,3\n", "line 3: column 3 holds '3' but has no name"),
        (
            "id,name,note\n1,Jo,\n2,Smith, Al,\n",
            "line 3: the row has 4 cells, and the header on line 1 has 3",
        ),
        ("a,b,c\n1,2,3\n1,2\n", "line 3: the row has 2 of the 3 cells"),
        ('a,b\n1,2\n3,"open\n4,5\n', "line 3: a quote in this row is never closed"),
        ('a,b\n3,"open\n4,"five"\n', "line 2: a quoted cell in this row has text after its closing quote"),
        ("name,,\nJo,Ely,UK\nAl,Rye,UK\n", "line 2: column 2 holds 'Ely' but has no name"),
        ("www.a.example\nwww.b.example\n", "line 1: 'www.a.example' looks like a value"),
        ("1001\n1002\n", "line 1: '1001' looks like a value"),
        ("Jo,jo@a.example\nAl,al@a.example\n", "line 1: 'jo@a.example' looks like a value"),
        ("https://a.example/,Home\nhttps://b.example/,Shop\n", "line 1: 'https://a.example/' looks like"),
        ("https://a.example/\nb.example\n", "line 2: 'b.example' is not a URL"),
        ("address\nMain St, Ely, UK\nElm Rd, Rye, UK\n", "line 2: column 2 holds 'Ely' but has no name"),
        ("People\n\nname\nJo\n", "line 1: 'People' could be a title or the column's name"),
        ("id,due\n,EUR\n1,5\n2,6\n", "line 2: this row has only 'EUR'"),
        ("id,due\n1,5\n2,6\nTotal,11\n", "line 4: the last row, 'Total', looks like totals"),
        ('{"a": 1, "b": 2}\n', "line 1: this looks like JSON"),
    ],
)
def test_an_ambiguous_or_broken_table_is_refused_with_its_line(files, content, message):
    assert files.refusal("a.csv", content).startswith(f"a.csv, {message}")


@pytest.mark.parametrize(
    ("content", "named", "options", "first"),
    [
        ("land,1,2\nDE,5,6\n", "--header-row 1", {"header_row": 1}, {"land": "DE", "1": "5", "2": "6"}),
        (
            'As of "May", 2027; see, too\nnotes\nid;n\n1;2\n',
            "--header-row",
            {"header_row": 3},
            {"id": "1", "n": "2"},
        ),
        (
            "Who,,Order\nname,town,id\nJo,Ely,7\n",
            "--header-row",
            {"header_row": 2},
            {"name": "Jo", "town": "Ely", "id": "7"},
        ),
        (
            ",Q1,Q2\nland,sum,count\nDE,1,2\n",
            "--header-row",
            {"header_row": 2},
            {"land": "DE", "sum": "1", "count": "2"},
        ),
        (
            "a,a\n1,2\n",
            "--header-row 1 and --columns",
            {"header_row": 1, "columns": ["a", "b"]},
            {"a": "1", "b": "2"},
        ),
        ("People\n\nname\nJo\n", "--header-row 3", {"header_row": 3}, {"name": "Jo"}),
        ("id,due\n-,EUR\n1,5\n2,6\n", "--skip-rows 2", {"skip_rows": [2]}, {"id": "1", "due": "5"}),
        ("id,due\n1,5\nTotal,5\n", "--skip-rows 3", {"skip_rows": [3]}, {"id": "1", "due": "5"}),
        (
            '"town"\t"n"\n"1"\t"Ely"\t4\n',
            "--columns",
            {"columns": ["row", "town", "n"]},
            {"row": "1", "town": "Ely", "n": "4"},
        ),
    ],
)
def test_the_option_that_a_refusal_names_settles_it(files, content, named, options, first):
    assert named in files.refusal("a.csv", content)
    assert files.values("a.csv", content, **options)[0] == first


@pytest.mark.parametrize("row", [2, 9])
def test_a_header_row_must_be_there(files, row):
    assert f"line {row}: --header-row names it" in files.refusal("a.csv", "a,b\n\n1,2\n", header_row=row)


def test_a_name_among_the_row_numbers_is_not_dropped(files):
    content = ",a\n" + "".join(f"{n},x\n" for n in range(40)) + "kept,y\n"
    assert "line 42: column 1 holds 'kept'" in files.refusal("a.csv", content)


@pytest.mark.parametrize("top", ["", "Name;Town\n"])
@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
def test_named_columns_keep_the_first_row_unless_it_spells_them(files, name, top):
    content, columns = top + "Mary Ann;\n7;Rye\n", ["name", "town"]
    people = [{"name": "Mary Ann", "town": ""}, {"name": "7", "town": "Rye"}]
    assert files.values(name, content, columns=columns) == people
    assert files.guesses(name, content, columns=columns) == []


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("a.csv", ["a"], "line 1: column 2 holds 'Ely' but has no name. Add one to --columns"),
        ("a.csv", ["a", "b", "c"], "2 of the 3 cells that --columns calls for"),
        ("a.csv", ["a", "a"], "a different name for each column"),
        ("a.csv", ["a", "\udcff"], "a different name for each column"),
        ("a.json", ["a", "b"], "--columns is for tables"),
    ],
)
def test_named_columns_must_fit(files, name, columns, message):
    assert message in files.refusal(name, "Jo,Ely\n", columns=columns)


def test_every_row_that_is_left_out_and_a_guessed_code_page_are_told_of(files):
    encoding, title, header = files.guesses("a.csv", "Mary Ann,,\nRenée,Ely,UK\nAl,Rye,UK\n".encode("cp1252"))
    assert encoding.startswith("a.csv: read as Windows-1252")
    assert title.startswith("a.csv, line 1: skipped as a title, from 'Mary Ann'")
    assert header.startswith("a.csv, line 2: read as the columns' names: 'Renée', 'Ely', 'UK'")


@quick
@given(
    st.lists(st.lists(st.text('ab,;\t|" \r\né', max_size=5), min_size=2, max_size=2), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_a_csv_library_writes_reads_back(files, rows, separator, encoding):
    rows = [[str(number), *cells] for number, cells in enumerate(rows)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["id", "x", "y"], *rows])
    records = files.records("a.csv", text.getvalue().encode(encoding))
    assert [json.loads(record.text) for record in records] == [{"id": n, "x": x, "y": y} for n, x, y in rows]
