"""What `guida enqueue` reads beyond plain lists, and what `store export` does with a long text."""

import gzip
from contextlib import closing

import openpyxl
import pytest

from tests.engine.crawls.site import Site, redirect

RSS = """
<?xml version="1.0" encoding="ISO-8859-1"?><rss version="2.0"><channel><title>News</title><link>https://a.example/</link>
<item><title>Thé</title><link>https://a.example/1</link><pubDate>Sat, 01 May 2027 12:00:00 +0200</pubDate></item>
</channel></rss>""".encode("latin-1")
ATOM = """<!-- <a> --><feed xmlns="http://www.w3.org/2005/Atom" xml:base="https://a.example/"><entry><title>Thé</title>
<link rel="edit" href="/edit"/><link href="/1"/><updated>2027-05-01T10:00:00Z</updated></entry></feed>"""


@pytest.fixture
def site():
    with closing(Site()) as site:
        yield site


def listing(root, entry, *urls):
    return f"<{root}>{''.join(f'<{entry}><loc>{url}</loc></{entry}>' for url in urls)}</{root}>"


def queued(project):
    return [item["data"] for item in project.json("queue", "peek", "q")]


@pytest.mark.parametrize(("name", "content"), [("a.rss", RSS), ("a.xml", ATOM), ("feed", RSS)])
def test_a_feed_gives_its_entries(files, name, content):
    entry = {"url": "https://a.example/1", "title": "Thé", "published": "2027-05-01T10:00:00Z"}
    assert files.values(name, content) == [entry]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RSS[:-20], "cannot be read"),
        ('<!DOCTYPE rss [<!ENTITY a "x">]><rss>&a;</rss>', "entities are refused"),
    ],
)
def test_a_broken_feed_is_refused(files, content, message):
    assert message in files.refusal("a.rss", content)


def test_a_wrapped_list_is_read_by_the_option_that_the_refusal_names(project):
    project.write("a.json", '{"total": 1, "data": {"items": [{"id": 7}]}}')
    assert "--records 'data.items'" in project.guida("enqueue", "q", "--file", "a.json", code=2).stderr
    project.guida("enqueue", "q", "--file", "a.json", "--records", "data.items")
    assert queued(project) == [{"id": 7}]


def test_a_url_and_a_sitemap_index(project, site):
    pages = [f"https://a.example/{n}" for n in range(3)]
    site.pages = {
        "/sitemap.xml": redirect("/index"),
        "/index": listing(
            "sitemapindex", "sitemap", *(f"{site.url}/{one}" for one in ("a.xml.gz", "inner", "index"))
        ),
        "/inner": listing("sitemapindex", "sitemap", f"{site.url}/b.xml", f"{site.url}/a.xml.gz"),
        "/a.xml.gz": (200, gzip.compress(listing("urlset", "url", *pages[:2]).encode()), {}),
        "/list.csv?token=s3cret": "id;n\n1;2\n",
    }
    said = project.guida("enqueue", "q", "--file", f"{site.url}/sitemap.xml", code=2).stderr
    assert "/b.xml answered 404" in said and not project.counts().eligible
    site.pages["/b.xml"] = listing("urlset", "url", pages[2])
    project.guida("enqueue", "q", "--file", f"{site.url}/sitemap.xml")
    assert "s3cret" not in project.guida("enqueue", "q", "--file", f"{site.url}/list.csv?token=s3cret").stderr
    assert queued(project) == [*({"url": url} for url in pages), {"id": "1", "n": "2"}]


def test_a_text_that_is_too_long_for_a_cell_is_cut_only_on_request(project):
    project.run("a.py", "def main(g): g.store.put('out', 1, {'text': '😀' * 20_000, 'short': 'x'})")
    assert "--truncate" in project.guida("store", "export", "out", "-o", "a.xlsx", code=2).stderr
    project.guida("store", "export", "out", "-o", "a.xlsx", "--truncate")
    row = [cell.value for cell in openpyxl.load_workbook(project.root / "a.xlsx").active[2]]
    assert row[1:3] == ["😀" * 16_382 + "[…]", "x"]
