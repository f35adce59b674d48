"""The guides' examples, run as they are written. `make real` runs that of the nights."""

import re
import shlex
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import openpyxl
import pytest

from guida_cli.demo.shop import serve_shop
from tests.harness import REPOSITORY

GUIDES = REPOSITORY / "docs/guides"
# The text before a block names the file that it goes in.
BLOCK = re.compile(r"([^\n]*)\n\n```(\w*)\n(.*?)```", re.DOTALL)


@pytest.fixture
def shop():
    with serve_shop() as url:
        yield url


def follow(guide, project, shop, **stand_ins):
    """Writes a guide's files. Yields the output of each block of commands, and each block of expected output."""
    text = (GUIDES / guide).read_text().replace("http://127.0.0.1:8765", shop)
    for lead, language, block in BLOCK.findall(text):
        if language == "sh":
            yield [run(line, project, stand_ins) for line in block.splitlines()][-1]
        elif language:
            project.write(re.search(r"`(\w*\.\w+)`", lead)[1], block)
        else:
            yield block


def run(line, project, stand_ins):
    program, *words = shlex.split(line, comments=True)
    if program == "export":
        name = words[0].partition("=")[0]
        project.env[name] = stand_ins[name]
        return ""
    words = [stand_ins[word]() if word in stand_ins else word for word in words]
    return project.guida(*words, code=int("# exits with 1" in line)).stdout


def price_of(shop, slug):
    page = build_opener(ProxyHandler({})).open(f"{shop}/product/{slug}").read().decode()
    return re.search(r'class="price">(.*?)<', page)[1]


def test_crawl_a_site(project, shop):
    list(follow("crawl.md", project, shop))
    assert len(list((project.root / "pages").rglob("*.md"))) == 27
    assert openpyxl.load_workbook(project.root / "products.xlsx").active.max_row == 1 + 23


def test_watch_a_site_for_changes(project, shop):
    steps, by_hand = follow("watch.md", project, shop), build_opener(ProxyHandler({}), HTTPCookieProcessor())
    next(steps)
    for form in (b"password=practice", b"product=Enamel+Mug&price=12.50"):
        by_hand.open(f"{shop}/office", form).close()
    printed, promised = steps
    assert printed.split() == promised.split()


def test_enter_a_spreadsheet_in_a_web_form(project, shop):
    steps = follow("forms.md", project, shop)
    assert '"price": "label=Price"' in next(steps)
    printed, promised = next(steps), next(steps)
    assert printed.split()[: len(promised.split())] == promised.split()
    assert next(steps).startswith("prices: 1 done")
    prices = [price_of(shop, slug) for slug in ("enamel-mug", "map-case", "head-torch")]
    assert prices == ["$12.50", "$21.00", "$39.00"]


def test_bill_records_safely(project, shop):
    [story] = follow("billing.md", project, shop)
    assert "succeeded" in story and "skipped" in story
    assert openpyxl.load_workbook(project.root / "outcome.xlsx").active.max_row == 1 + 3
    assert sorted(result["receipt"] for result in project.results("receipts").values()) == [1, 2, 3]


def test_scale_out(project, shop, postgres):
    list(follow("scale.md", project, shop, GUIDA_DATABASE_URL=postgres.new_database()))
    assert project.drain()["done"] == len(project.json("store", "list", "titles", "--limit", 99)) == 27
