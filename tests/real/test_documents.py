"""Real PDFs against poppler's reading of them, and office files and typed fields against their sources."""

import datetime
import json
import re
import shutil
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing
from pathlib import Path

from openpyxl import load_workbook

from tests.real.conftest import APPS, PYTHON, REAL
from tests.real.test_markdown import DOCS, READER, code_in, crawl, headings_in, tables_in

PDFS = [
    "libtasn1-doc/libtasn1.pdf",
    "shared-mime-info/shared-mime-info-spec.pdf",
    "sqlite3/copyright-release.pdf",
]
SLIDES = """<office:document xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
xmlns:draw="urn:oasis:names:tc:opendocument:xmlns:drawing:1.0"
xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"
office:mimetype="application/vnd.oasis.opendocument.presentation"><office:body><office:presentation><draw:page>
<draw:frame><draw:text-box><text:p>Brew green tea</text:p></draw:text-box></draw:frame>
</draw:page></office:presentation></office:body></office:document>"""


def share_kept(source, markdown):
    wanted, got = (Counter(re.findall(r"[^\W\d_]{3,}", text)) for text in (source, markdown))
    return (wanted & got).total() / wanted.total()


def crawl_files(project, serve_folder, folder):
    links = "".join(f"<a href={file.name}>{file.name}</a> " for file in folder.iterdir())
    (folder / "index.html").write_text(f"<h1>Files</h1>{links}")
    return crawl(project, f"{serve_folder(folder)}/", "http", "--documents", "--keep-copies")


def test_pdfs(project, serve_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pdfs")
    files = [Path(shutil.copy(Path("/usr/share/doc", name), folder)) for name in PDFS]
    pages = crawl_files(project, serve_folder, folder)
    for file in files:
        text = subprocess.run(["pdftotext", file, "-"], capture_output=True, text=True, check=True).stdout
        assert share_kept(text, pages[f"{file.name}.md"]) > 0.95, file
    assert len(re.findall("# Chapter 2: ASN.1 structure", pages["libtasn1.pdf.md"])) == 1


def test_office_files(project, serve_folder, tmp_path_factory):
    home, folder = tmp_path_factory.mktemp("office"), tmp_path_factory.mktemp("files")
    source = (DOCS / "no-browser.md").read_text()
    (home / "guide.html").write_text(f"<!doctype html><meta charset=utf-8><body>{READER.render(source)}")
    (home / "slides.fodp").write_text(f'<?xml version="1.0"?>{SLIDES}')
    guides = ["docx:MS Word 2007 XML", "doc:MS Word 97", "odt:writer8"]
    for file, kinds in {"guide.html": guides, "slides.fodp": ["pptx", "odp"]}.items():
        for kind in kinds:
            office = [
                "soffice",
                f"-env:UserInstallation=file://{home}/profile",
                "--headless",
            ]
            subprocess.run([*office, "--convert-to", kind, "--outdir", folder, file], cwd=home, check=True)
    pages = crawl_files(project, serve_folder, folder)
    for name in ("guide.docx.md", "guide.doc.md", "guide.odt.md"):
        assert share_kept(re.sub(r"\]\(.*?\)|```\w+", "", source), pages[name]) > 0.99, name
        assert tables_in(pages[name]) == tables_in(source), name
    assert headings_in(pages["guide.docx.md"]) == headings_in(source)
    assert [code for _, code in code_in(pages["guide.docx.md"])] == [code for _, code in code_in(source)]
    assert all("Brew green tea" in pages[name] for name in ("slides.pptx.md", "slides.odp.md"))


def test_typed_fields_equal_the_database_behind_datasette(project, serve, tmp_path_factory):
    file = tmp_path_factory.mktemp("datasette") / "shop.db"
    first = datetime.date(2024, 1, 1)
    rows = [(n, (n * 7919 % 100_000 - 500) / 100, f"{first + datetime.timedelta(n)}") for n in range(250)]
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, price REAL, day TEXT)")
        database.executemany("INSERT INTO items VALUES (?, ?, ?)", rows)
    url = serve(REAL / "bin/datasette", file, "--host", "127.0.0.1", "--port", "PORT")
    fields = ["id:number=.col-id", "price:number=.col-price", "day:date=.col-day"]
    options = ["--each", "tbody tr", "--key", "id", "--include", "/shop/items?_next=*", "--exclude", "*&*"]
    options += ["--render", "http", "--throttle", "0", *(f"--field={one}" for one in fields)]
    project.guida("crawl", f"{url}/shop/items", *options, "-o", "items.xlsx")
    _, *cells = load_workbook(project.root / "items.xlsx").active.values
    assert sorted((id, price, f"{day:%Y-%m-%d}") for _, id, price, day, *_ in cells) == rows


def test_typed_fields_equal_the_database_behind_django_in_each_language(project, serve, tmp_path_factory):
    home = tmp_path_factory.mktemp("stock")
    url = serve(PYTHON, APPS / "stock_admin.py", "PORT", folder=home)
    languages = "en en-gb de fr es it nl pl pt-br ru sv cs uk tr ja ko zh-hans"
    starts = [f"{url}/{language}/auth/stock/" for language in languages.split()]
    fields = [
        "code=.field-code",
        "price:number=.field-price",
        "day:date=.field-day",
        "counted:date=.field-counted",
    ]
    options = ["--each", "#result_list tbody tr", "--max-depth", "0", "--keep-copies", "--keep-noindex"]
    options += ["--render", "http", "--throttle", "0", *(f"--field={one}" for one in fields)]
    project.guida("crawl", *starts, *options, "-o", "stock.jsonl")
    rows = [json.loads(line)["data"] for line in (project.root / "stock.jsonl").read_text().splitlines()]
    with closing(sqlite3.connect(home / "stock.db")) as database:
        stock = database.execute("SELECT code, price, day, replace(counted, ' ', 'T') FROM stock").fetchall()
    for start in starts:
        read = {
            (one["code"], one["price"], one["day"], one["counted"]) for one in rows if one["url"] == start
        }
        assert read == set(stock), start
