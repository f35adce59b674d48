"""The quick ways to resolve an address give what the URL parser gives."""

from hypothesis import given
from hypothesis import strategies as st

from guida_cli.pages.plain.addresses import UrlResolver, joined
from guida_cli.pages.queries import without_section, without_sections

PIECES = [
    "../",
    "./",
    "..",
    ".",
    "/",
    "a",
    "B.html",
    "#",
    "?",
    "!",
    " ",
    "é",
    ":",
    "%2e",
    "\\",
    "http://b",
    "(",
    "-",
]
BASES = ["http://a/", "https://u@a:1/b/c/d.html?x=/y#z", "http://a/b//c/", "about:blank"]
hrefs = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)


@given(st.sampled_from(BASES), st.lists(hrefs, max_size=20))
def test_any_address(base, addresses):
    assert [*map(UrlResolver(base).absolute, addresses)] == [joined(base, one) for one in addresses]
    assert without_sections(addresses) == [*map(without_section, addresses)]
