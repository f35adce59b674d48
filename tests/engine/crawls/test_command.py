"""`guida crawl`: its options, its refusals and its files."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook

from guida_cli.config.queues import PoolConfig
from guida_cli.config.validation import convert
from guida_cli.errors import UsageError
from guida_cli.formats.writers import folder
from guida_cli.formats.writers.row import Row
from guida_cli.network.urls import check_url
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.rules.crawls import links, traps
from guida_cli.rules.crawls.scope import Patterns
from tests.engine.crawls.site import page, product

QUICKLY = ["--render", "http", "--throttle", "0"]
PIECES = [
    "/",
    "..",
    ".",
    "%2e",
    "%2F",
    "%5C",
    "a",
    "A",
    ".md",
    "index.html",
    "?",
    "&",
    "=",
    "#/",
    "é",
    "%00",
    "x" * 300,
]
PIECES += ["utm_source=", "2027-01-02", "1", "-", "%", "*"]
urls = st.lists(st.sampled_from(PIECES), max_size=12).map(
    lambda pieces: check_url("http://a.test/" + "".join(pieces))
)


def test_a_url_becomes_a_spreadsheet_with_no_workspace(project, site):
    site.pages = {"/": page("Home", "/product/1"), "/product/1": product("=1+1", "€5")}
    fields = ["--match", "/product/*", "--field", "name=h1", "--field", "price=p[class=price]"]
    project.guida("crawl", site.url, *fields, *QUICKLY, "-o", "products.xlsx")
    header, row = load_workbook(project.root / "products.xlsx").active.values
    assert dict(zip(header[1:4], row[1:], strict=False)) == {
        "url": f"{site.url}/product/1",
        "name": "=1+1",
        "price": "€5",
    }
    assert not (project.root / "queues.json").exists()


def test_a_folder_follows_the_site_and_spares_other_files(project, site):
    site.pages = {"/guide/": page("Home", "a.html", "b/"), "/guide/a.html": page("A"), "/guide/b/": page("B")}
    mine, out = project.write("out/a.md", "my notes"), project.root / "out"
    project.guida("crawl", f"{site.url}/guide/", *QUICKLY, "-o", "out/")
    assert (out / "b/index.md").read_text() == f'---\nurl: "{site.url}/guide/b/"\ntitle: "B"\n---\n\n# B\n'
    assert len(list(out.glob("a-*.md"))) == 1
    site.pages["/guide/"] = page("Home")
    project.guida("crawl", f"{site.url}/guide/", *QUICKLY, "-o", "out/")
    assert {file.name for file in out.rglob("*.md")} == {
        "a.md",
        "index.md",
    } and mine.read_text() == "my notes"


@given(st.lists(urls, unique=True, max_size=8))
def test_every_url_gets_a_file_of_its_own_inside_the_folder(keys):
    with TemporaryDirectory() as scratch:
        out, elsewhere = Path(scratch, "out"), Path(scratch, "elsewhere")
        elsewhere.mkdir()
        out.mkdir()
        (out / "a").symlink_to(elsewhere)
        rows = [Row(key, json.dumps({"markdown": key}), "", "", "") for key in keys]
        for _ in range(2):
            folder.write(rows, out, folder.common_folder(keys))
        written = [file.read_text().splitlines()[-1] for file in out.rglob("*.md") if file.is_file()]
        assert sorted(written) == sorted(keys)
        assert not list(elsewhere.iterdir()) and len(list(Path(scratch).iterdir())) == 2


@given(urls)
def test_a_key_is_its_own_key_and_a_suggested_exclude_covers_it(url):
    fetched, key = links.normalised(url)
    assert links.normalised(fetched) == (fetched, key)
    assert "%" in key or links.normalised(key) == (key, key)
    shape = traps.shape_of(key)
    assert not shape.family or Patterns([shape.family]).match(key)


@pytest.mark.parametrize(
    ("crawl", "message"),
    [
        ({"start": "shop.example"}, "crawl.start: 'shop.example' is not a whole URL"),
        ({"start": "file:///etc/"}, "crawl.start: cannot open"),
        ({"start": "http://me:pa55@a.test/"}, "crawl.start: a password"),
        ({"start": []}, "crawl.start: the list is empty"),
        ({"exclude": ["/a*", r"^/cart/\d+"]}, "crawl.exclude: .* is no URL pattern"),
        ({"include": ""}, "crawl.include: a URL pattern cannot be empty"),
        (
            {"extract": [{}, {"fields": {"price": "p[class"}}]},
            r"crawl.extract\[1\].fields.price: .* not a valid CSS",
        ),
        ({"extract": [{"fields": {"a": "p:nonsense"}}]}, "fields.a: .* not a valid CSS"),
        ({"extract": [{"fields": {"a": "xpath=//p["}}]}, "fields.a: .* not a valid XPath"),
        ({"extract": [{"each": "li >", "fields": {"a": ""}}]}, r"extract\[0\].each"),
        ({"extract": [{"fields": {"name": "h1"}, "required": ["nam"]}]}, 'required: .* did you mean "name"'),
    ],
)
def test_a_bad_config_is_refused_with_its_key(crawl, message):
    with pytest.raises(UsageError, match=message):
        CrawlPlan(convert({"queue": "q", "crawl": {"start": "http://a.test/"} | crawl}, PoolConfig, ""))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--field", "price=p[", "--save", "q"], "--field price: "),
        (["--field", "h1"], "write NAME=SELECTOR"),
        (["-o", "out.docx"], "does not say which format"),
        (["--field", "a=h1", "-o", "out/"], "the crawl stores fields"),
    ],
)
def test_bad_options_are_refused_before_anything_is_fetched_or_written(project, site, options, message):
    assert message in project.guida("crawl", site.url, *options, code=2).stderr
    assert not site.log and not list(project.root.iterdir())
