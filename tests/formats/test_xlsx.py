import io
import re
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest

ORDERS = [["id", "name", "note"], [1, "Jo"], [2, "Al", "late"]]
RECORDS = [{"id": "1", "name": "Jo", "note": ""}, {"id": "2", "name": "Al", "note": "late"}]
NOTES = [["Saved by the shop"], ["Do not edit"]]


def workbook(number_format=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        if number_format:
            sheet["A2"].number_format = number_format
    book.save(content := io.BytesIO())
    return content.getvalue()


def with_xml(content, old, new):
    """The workbook as another program might have written it."""
    changed = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as source,
        zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as out,
    ):
        assert any(old in source.read(name) for name in source.namelist())
        for name in source.namelist():
            out.writestr(name, source.read(name).replace(old, new))
    return changed.getvalue()


@pytest.mark.parametrize(
    "sheets",
    [
        {"Orders": ORDERS},
        {"Orders": [["Open orders"], *ORDERS]},
        {"Orders": [[], [None, "Open orders"], [], *([None, *row] for row in ORDERS), [], [" "]]},
        {"Empty": [], "Orders": ORDERS, "Notes": NOTES},
    ],
)
def test_the_table_is_found(files, sheets):
    assert files.values("a.xlsx", workbook(**sheets)) == RECORDS


def test_sheets_that_are_left_out_and_hidden_rows_are_told_of(files):
    content = with_xml(workbook(Orders=ORDERS, Notes=NOTES), b'<row r="2"', b'<row r="2" hidden="1"')
    sheet, hidden, _ = files.guesses("a.xlsx", content)
    assert "read only 'Orders'. For 'Notes', give --sheet" in sheet
    assert "row 2: hidden and filtered rows are read too" in hidden


def test_a_workbook_is_known_by_its_content(files):
    assert files.values("a.csv", workbook(Orders=ORDERS)) == RECORDS


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        ("01067", None, "01067"),
        (1067, "00000", "01067"),
        (123456, "00000", "123456"),
        (1067, r"000\-0000", "000-1067"),
        (7, '"ID-"000', "ID-007"),
        (612345678, '0#" "##" "##" "##" "##', "06 12 34 56 78"),
        (612345678, r"\0#", "0612345678"),
        (1067, "0####", "01067"),
        (1067, "00000_)", "01067"),
        (1067, r"[<=99999]00000;00000\-0000", "01067"),
        (10671234, r"[<=99999]00000;00000\-0000", "01067-1234"),
        (2125550123, r"[<=9999999]###\-####;\(###\)\ ###\-####", "(212) 555-0123"),
        (1234567, r'#\ ###\ ##0\ "€"', "1234567"),
        (12, '0" m2"', "12"),
        (12, "# #/4", "12"),
        (1300, "#,##0.00", "1300"),
        (0.15, "0%", "0.15"),
        (0.1 + 0.7, None, "0.8"),
        (1e-7, None, "0.0000001"),
        (4006381333931, None, "4006381333931"),
        (True, None, "TRUE"),
        (date(2027, 5, 1), "dd.mm.yyyy", "2027-05-01"),
        (datetime(2027, 5, 1, 12, 30), None, "2027-05-01T12:30:00"),
        (time(12, 30), None, "12:30:00"),
        (timedelta(hours=26), "[h]:mm", "26:00:00"),
        ("a_x000D_b", None, "a\rb"),
    ],
)
def test_cells_become_text(files, value, number_format, text):
    assert files.values("a.xlsx", workbook(number_format, Sheet=[["x"], [value]])) == [{"x": text}]


def test_a_formula_gives_its_saved_result(files):
    content = workbook(Sheet=[["a", "b"], [1, 5], [2, "=A3*2"], [3, '=""']])
    assert "sheet 'Sheet', row 3: cell B3 has a formula that was never" in files.refusal("a.xlsx", content)
    content = with_xml(content, b"A3*2</f><v></v>", b"A3*2</f><v>4</v>")
    content = with_xml(content, b'<c r="B4">', b'<c r="B4" t="str">')
    assert [value["b"] for value in files.values("a.xlsx", content)] == ["5", "4", ""]


def test_a_zero_that_only_stands_for_a_formulas_result_is_refused(files):
    """As XlsxWriter saves it. The mark that it leaves goes when a spreadsheet program saves the file."""
    content = with_xml(workbook(Sheet=[["a", "b"], [0, "=A2*2"]]), b"</f><v></v>", b"</f><v>0</v>")
    assert "cell B2 has a formula that was never calculated" in files.refusal("a.xlsx", content)
    assert files.values("a.xlsx", with_xml(content, b' fullCalcOnLoad="1"', b"")) == [{"a": "0", "b": "0"}]


@pytest.mark.parametrize(
    ("cell", "is_marked"),
    [
        (b'<c r="B2" t="str"><f>A2*2</f>', False),
        (b'<c r="B2"><f>A2*2</f><v>0.0</v>', True),
    ],
)
def test_other_libraries_stand_ins_for_a_result_are_refused(files, cell, is_marked):
    content = with_xml(workbook(Sheet=[["a", "b"], [1, "=A2*2"]]), b'<c r="B2"><f>A2*2</f><v></v>', cell)
    content = content if is_marked else with_xml(content, b' fullCalcOnLoad="1"', b"")
    assert "cell B2 has a formula that was never calculated" in files.refusal("a.xlsx", content)


@pytest.mark.parametrize(("id", "value", "text"), [(32, 0.5, "12:00:00"), (34, 46508, "2027-05-01")])
def test_built_in_formats_of_other_editions_are_dates_and_times(files, id, value, text):
    content = with_xml(workbook("0%", Sheet=[["x"], [value]]), b'numFmtId="9"', b'numFmtId="%d"' % id)
    assert files.values("a.xlsx", content) == [{"x": text}]


def test_an_error_cell_is_refused(files):
    assert "row 2: cell A2 shows '#N/A'" in files.refusal("a.xlsx", workbook(Sheet=[["x"], ["#N/A"]]))


def test_rows_past_the_declared_size_are_read(files):
    assert files.values("a.xlsx", with_xml(workbook(Orders=ORDERS), b'ref="A1:C3"', b'ref="A1"')) == RECORDS


@pytest.mark.parametrize("other", [NOTES, [["id"], [3]]])
def test_one_of_several_sheets_must_be_named(files, other):
    content = workbook(Other=other, Orders=ORDERS)
    assert "Give --sheet one of 'Other', 'Orders'" in files.refusal("a.xlsx", content)
    assert "there is no sheet 'Bills'" in files.refusal("a.xlsx", content, sheet="Bills")
    assert files.values("a.xlsx", content, sheet="orders") == RECORDS


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"</sheetData>", b"", "damaged"),
        (b"<worksheet ", b'<!DOCTYPE w [<!ENTITY a "x">]><worksheet ', "damaged"),
        (b"<sheetData>", b"<sheetData>" + b" " * 30_000_000, "unpacks to over"),
    ],
    ids=["cut short", "entities", "zip bomb"],
)
def test_an_unsound_workbook_is_refused(files, old, new, message):
    assert message in files.refusal("a.xlsx", with_xml(workbook(Orders=ORDERS), old, new))


def repacked(content, rename=str, rewrite=lambda text: text):
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(changed, "w") as out:
        for name in source.namelist():
            out.writestr(rename(name), rewrite(source.read(name).decode()))
    return changed.getvalue()


@pytest.mark.parametrize(
    "changes",
    [
        {"rename": lambda name: name.removeprefix("xl/"), "rewrite": lambda text: text.replace("xl/", "")},
        {"rename": lambda name: name.replace("/", "\\").upper()},
        {"rewrite": lambda text: re.sub(r' r="\w+"', "", text)},
        {"rewrite": lambda text: text.replace("schemas.openxmlformats.org", "purl.oclc.org/ooxml")},
        {"rewrite": lambda text: re.sub(r"<(fonts|fills|borders|cellStyles)\b.*?</\1>", "", text)},
    ],
    ids=["parts at the root", "other spellings", "no coordinates", "strict", "few styles"],
)
def test_workbooks_of_report_generators(files, changes):
    content = repacked(workbook(Sheet=[["town", "day"], ["Ely", date(2027, 5, 1)]]), **changes)
    assert files.values("a.xlsx", content) == [{"town": "Ely", "day": "2027-05-01"}]


def test_a_header_row_is_counted_as_the_sheet_shows_it(files):
    content = workbook(Sheet=[["#N/A", "x"], [], ["land", 1], ["DE", 5], ["Total", 5]])
    assert files.values("a.xlsx", content, header_row=3, skip_rows=[5]) == [{"land": "DE", "1": "5"}]


def ods(*rows):
    body = "".join(row if row.startswith("<table-row") else f"<table-row>{row}</table-row>" for row in rows)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as out:
        sheet = f'<table name="A"><table-row><table-cell><p>x</p></table-cell></table-row>{body}</table>'
        out.writestr("content.xml", f'<d xmlns="urn:o"><body><spreadsheet>{sheet}</spreadsheet></body></d>')
    return content.getvalue()


@pytest.mark.parametrize(
    ("attributes", "shown", "text"),
    [
        ('value-type="float" value="1067"', "01067", "01067"),
        ('value-type="float" value="2125550123"', "(212) 555-0123", "(212) 555-0123"),
        ('value-type="float" value="1234567"', "1 234 567", "1234567"),
        ('value-type="float" value="612345678"', "+33 6 12 34 56 78", "+33 6 12 34 56 78"),
        ('value-type="float" value="0"', "0.00", "0"),
        ('value-type="float" value="1300"', "1,300.00", "1300"),
        ('value-type="percentage" value="0.15"', "15%", "0.15"),
        ('value-type="date" date-value="2027-05-01"', "01.05.27", "2027-05-01"),
        ('value-type="time" time-value="PT26H00M00S"', "26:00", "26:00:00"),
        ('value-type="boolean" boolean-value="true"', "WAHR", "TRUE"),
        ('value-type="string"', 'a <s c="2"/><span>b</span></p><p>c', "a   b\nc"),
    ],
)
def test_cells_of_libreoffice(files, attributes, shown, text):
    cell = f"<table-cell {attributes}><annotation><p>A note</p></annotation><p>{shown}</p></table-cell>"
    assert files.values("a.ods", ods(cell)) == [{"x": text}]


def test_repeated_rows_of_libreoffice_are_read_within_a_limit(files):
    row = '<table-row number-rows-repeated="%d"><table-cell>%s</table-cell></table-row>'
    assert len(files.values("a.ods", ods(row % (2, "<p>a</p>"), row % (10**9, "")))) == 2
    assert "repeats more than" in files.refusal("a.ods", ods(row % (10**9, "<p>a</p>")))
