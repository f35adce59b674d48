"""One table, as pandas, R and LibreOffice save it."""

import subprocess

import pytest

from guida_cli.formats.records import RecordSource
from tests.real.conftest import REAL

PEOPLE = [
    {"zip": "01067", "name": 'Müller, "Jo"', "due": "1.5", "day": "2027-05-01"},
    {"zip": "10115", "name": "Renée\nRoy", "due": "2.25", "day": "2027-12-31"},
]
PANDAS = f"""
import pandas
table = pandas.DataFrame({PEOPLE}).astype({{"due": float}})
table["day"] = pandas.to_datetime(table["day"]).dt.date
table.to_csv("default.csv")
table.to_csv("excel.csv", sep=";", index=False, encoding="utf-8-sig")
table.to_csv("tabs.tsv.gz", sep="\\t")
table.to_excel("openpyxl.xlsx", engine="openpyxl")
table.to_excel("xlsxwriter.xlsx", engine="xlsxwriter")
table.to_excel("lower.xlsx", index=False, startrow=3, startcol=2)
"""
R = """
table <- data.frame(zip = c("01067", "10115"), name = c('Müller, "Jo"', "Renée\\nRoy"), due = c(1.5, 2.25),
                    day = as.Date(c("2027-05-01", "2027-12-31")))
write.csv(table, "default.csv")
write.csv(table, "latin1.csv", row.names = FALSE, fileEncoding = "latin1")
write.table(table, "tabs.txt", sep = "\\t", col.names = NA, qmethod = "double")
"""
# A number with a format for codes, and a formula.
SHEET = f"""
import datetime, openpyxl
book = openpyxl.Workbook()
book.active.append(["Open bills"])
book.active.append([])
book.active.append(list({PEOPLE}[0]))
for one in {PEOPLE}:
    book.active.append([int(one["zip"]), one["name"], "=" + one["due"], datetime.date.fromisoformat(one["day"])])
    book.active.cell(book.active.max_row, 1).number_format = "00000"
book.save("../source.xlsx")
"""


CSV_AS_SHOWN = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,true"


def libreoffice(kind):
    return ["soffice", "--headless", "--convert-to", kind, "../source.xlsx"]


@pytest.mark.parametrize(
    ("commands", "count"),
    [
        ([[REAL / "bin/python", "-c", PANDAS]], 6),
        ([["Rscript", "-"]], 3),
        ([[REAL / "bin/python", "-c", SHEET], *map(libreoffice, ["xlsx", "ods", CSV_AS_SHOWN])], 3),
    ],
    ids=["pandas", "R", "LibreOffice"],
)
def test_each_file_gives_the_clean_items(tmp_path, commands, count):
    (folder := tmp_path / "saved").mkdir()
    env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
    for command in commands:
        subprocess.run(command, input=R.encode(), cwd=folder, env=env, check=True)
    found = {}
    for file in folder.iterdir():
        with RecordSource(file) as source:
            found[file.name] = [record.value for record in source]
    assert found == dict.fromkeys(found, PEOPLE) and len(found) == count
