"""Documents, typed fields and the options of Markdown, through `guida crawl`."""

import datetime
import io
import json
import zipfile
from html import escape

import pytest
import yaml
from openpyxl import load_workbook

from tests.engine.crawls.site import page

QUICKLY = ["--render", "http", "--throttle", "0"]
WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


def pdf(*pages):
    """A page with no text is a scan: one image."""
    image = (
        "<</Type/XObject/Subtype/Image/Width 1/Height 1/ColorSpace/DeviceGray/BitsPerComponent 8/Length 1>>"
    )
    kids = " ".join(f"{5 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    objects += ["<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>", f"{image}stream\nx\nendstream"]
    for words in pages:
        lines = "".join(f"({words} Line {line} is about tea.) Tj 0 -14 Td " for line in range(12))
        content = f"BT /F 11 Tf 50 600 Td {lines}ET" if words else "612 0 0 792 0 0 cm /I Do"
        resources = "/Font<</F 3 0 R>>" if words else "/XObject<</I 4 0 R>>"
        page = f"/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<<{resources}>>/Contents {len(objects) + 2} 0 R"
        objects += [f"<</Type/Page{page}>>", f"<</Length {len(content)}>>stream\n{content}\nendstream"]
    file, places = "%PDF-1.4\n", ""
    for number, one in enumerate(objects, 1):
        places += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{one}\nendobj\n"
    size = len(objects) + 1
    table = f"xref\n0 {size}\n0000000000 65535 f \n{places}trailer<</Size {size}/Root 1 0 R>>"
    return served(f"{file}{table}\nstartxref\n{len(file)}\n%%EOF", "application/pdf")


def docx(words):
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        body = f"<body><p><r><t>{escape(words)}</t></r></p></body>"
        archive.writestr(zipfile.ZipInfo("word/document.xml"), f'<document xmlns="{space}">{body}</document>')
    return served(file.getvalue(), WORD)


def served(body, kind):
    return 200, body, {"Content-Type": kind}


@pytest.mark.parametrize("render", ["http", "browser"])
def test_documents_are_records_like_pages(crawl, site, render):
    site.pages = {
        "/docs/": page("Home", "/uploads/a.pdf", "get?id=1", "notes.txt", "data.json", "scan.pdf"),
        "/uploads/a.pdf": pdf("Copper <img src=x>.", "", "Clay."),
        "/docs/get?id=1": docx("Green tea"),
        "/docs/notes.txt": served("a\n  <b>", "text/plain"),
        "/docs/data.json": served("{}", "application/json"),
        "/docs/scan.pdf": pdf(""),
    }
    report = crawl.declare("/docs/", render, documents=True).run()
    found = {path: record["markdown"] for path, record in crawl.records().items()}
    assert sorted(found) == ["/docs/", "/docs/get?id=1", "/docs/notes.txt", "/uploads/a.pdf"]
    assert (found["/docs/get?id=1"], found["/docs/notes.txt"]) == ("Green tea", "```\na\n  <b>\n```")
    assert "Copper \\<img src=x>. Line 0" in found["/uploads/a.pdf"] and "Clay." in found["/uploads/a.pdf"]
    assert report["notes"] == [
        f"Would need OCR, so left out: page 1 of {site.url}/docs/scan.pdf",
        f"Would need OCR, so left out: page 2 of {site.url}/uploads/a.pdf",
    ]

    site.hits()
    site.pages["/docs/get?id=1"] = docx("Black tea")
    site.pages["/docs/notes.txt"] = served(b"\0\1", "text/plain")
    again = crawl.run(code=1)
    assert (again["notes"], site.hits(304)["/uploads/a.pdf"]) == (report["notes"], 1)
    assert crawl.changes() == [[], ["/docs/get?id=1"], []]
    assert crawl.records()["/docs/notes.txt"]["markdown"] == found["/docs/notes.txt"]


def test_without_the_option_documents_are_counted_and_a_broken_one_fails_alone(project, site):
    site.pages = {"/": page("Home", "a.pdf", "b.pdf", "c.docx", "d.zip", "e.md"), "/a.pdf": pdf("Tea.")}
    site.pages |= {"/b.pdf": served("%PDF-1.4\n1 0 obj", "application/pdf"), "/c.docx": docx("Tea")}
    site.pages["/e.md"] = served("`a\nb` <script>x</script> `c` [d][e]\n\n[e]: javascript:x", "text/markdown")
    [report] = project.json("crawl", site.url, *QUICKLY)["passes"]
    assert (
        "Left out 4 documents (2 PDF, 1 Word, 1 text). To store documents as Markdown, give --documents"
        in report["notes"][-1]
    )
    done = project.guida("crawl", site.url, *QUICKLY, "--documents", "-o", "out/", code=1)
    assert "b.pdf cannot be read as PDF" in " ".join(done.stderr.split())
    files = {file.name: file.read_text() for file in (project.root / "out").iterdir()}
    assert sorted(files) == ["a.pdf.md", "c.docx.md", "e.md", "index.md"]
    assert "\\<script>" in files["e.md"] and "\n[e]: javascript" not in files["e.md"]


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (
            "application/rss+xml",
            "<rss><channel><item><title>Tea</title><link>URL</link></item></channel></rss>",
        ),
        ("application/json", '[{"title": "Tea", "link": "URL"}]'),
    ],
    ids=["feed", "JSON"],
)
def test_a_start_url_may_be_a_list_of_pages(crawl, site, kind, body):
    site.pages = {
        "/blog/feed/": served(body.replace("URL", f"{site.url}/blog/tea"), kind),
        "/blog/tea": page("Tea"),
    }
    crawl.declare("/blog/feed/", documents=True).run()
    assert {path: "Tea" in one["markdown"] for path, one in crawl.records().items()} == dict.fromkeys(
        site.pages, True
    )


def test_typed_fields_reach_a_workbook_and_lost_matches_are_named(project, site):
    body = "<p class=price>0,00 €</p><p class=day>5. März 2024</p><a rel=tag>a</a><a rel=tag>b</a>"
    site.pages = {"/": page("Pot", body=body)}
    fields = ["price:number=.price", "day:date=.day", "tags:list=[rel=tag]", "og:tag=[rel=tag]"]
    options = [*QUICKLY, *(f"--field={one}" for one in fields), "--required", "price", "--save", "shop"]
    [report] = project.json("crawl", site.url, *options, "-o", "first.xlsx")["passes"]
    assert sum('"og:tag" matched several elements on 1 page' in note for note in report["notes"]) == 1
    project.guida("store", "export", "shop", "-o", "second.xlsx")
    for name in ("first.xlsx", "second.xlsx"):
        _, row = load_workbook(project.root / name).active.values
        assert row[2:6] == (0, datetime.datetime(2024, 3, 5), json.dumps(["a", "b"], separators=",:"), "a")
    assert 'no type "int"' in project.guida("crawl", site.url, "--field", "a:int=p", code=2).stderr


def test_a_folder_has_front_matter_and_local_links(project, site):
    links = "<a href='/a/b.html?utm_source=x#c'>b</a> <a href=/index.html>me</a> <a href=/a.zip>zip</a>"
    head = "<html lang=de><meta name=description content='Tee: heiß'><meta name=date content=2024-03-05>"
    site.pages = {
        "/": head + page("Ada\x92s", body=f"<p>{links} <code>]({site.url}/)</code><p class=clock>12:00"),
        "/a/b.html": page("B", body="<a href=/>up</a>"),
    }
    project.guida("crawl", site.url, *QUICKLY, "--links", "local", "--remove", ".clock", "-o", "out/")
    _, front, text = (project.root / "out/index.md").read_text().split("---\n")
    stated = {"title": "Ada\x92s", "description": "Tee: heiß", "language": "de", "date": "2024-03-05"}
    assert yaml.safe_load(front) == {"url": f"{site.url}/", **stated}
    assert text.endswith(f"[b](a/b.md#c) [me](index.md) [zip]({site.url}/a.zip) `]({site.url}/)`\n")
    assert (project.root / "out/a/b.md").read_text().endswith("[up](../index.md)\n")
