"""Typed fields, and the options of Markdown, in both render modes."""

import pytest

from guida_cli.errors import PermanentError
from guida_cli.pages.errors import PageError

pytestmark = [
    pytest.mark.asyncio(loop_scope="module"),
    pytest.mark.parametrize("render", ["browser", "http"]),
]

SHOP = """<!doctype html><html lang=de><script type=application/ld+json>{"@graph": [
{"@type": "Product", "sku": 7, "brand": {"@id": "#b"}, "offers": [{"price": "1.250"}, {"price": 2}],
 "isRelatedTo": {"@type": "Product", "sku": 8}}, {"@id": "#b", "name": "Pot &amp; Co"}]}</script>
<main><p class=price>1.250 €</p><p class=cents>12<sup>99</sup></p><a rel=tag>tea</a><a rel=tag>pot</a>
<time datetime=2024-03-05>gestern</time><p class=stock>3 von 10</p><div id=about><b>Hot</b> <a href=/x>tea</a></div>
<li itemscope itemtype=https://schema.org/Offer><span itemprop=price>1.100</span>
<li itemscope itemtype=https://schema.org/Offer><meta itemprop=price content=1.100></main>"""


def typed(select, kind, **more):
    return {"select": select, "as": kind, **more}


async def test_fields_have_types(pool, site, render):
    [g] = pool(render=render)
    await g.nav.navigate_to_url(site.page(SHOP))
    expected = [
        (typed(".price", "number"), 1250),
        (typed(".stock", "number", pattern=r"von (\d+)"), 10),
        (typed(".none", "number"), None),
        (typed("[rel=tag]", "list"), ["tea", "pot"]),
        (typed("time", "date"), "2024-03-05"),
        (typed("#about", "markdown"), f"**Hot** [tea]({site.url}/x)"),
        (typed("data=Product.sku", "list"), ["7"]),
        ("data=Product.brand", "Pot & Co"),
        (typed("data=Product.offers.price", "number"), 1.25),
        (typed("data=Product.offers.1.price", "number"), 2),
    ]
    [row] = await g.dom.extract_records(":root", {str(n): source for n, (source, _) in enumerate(expected)})
    assert [*row.values()] == [value for _, value in expected]
    assert await g.dom.extract_records(
        "li", {"price": typed("data=Offer.price", "number"), "sku": "data=Product.sku"}
    ) == [
        {"price": 1100, "sku": "7"},
        {"price": 1.1, "sku": "7"},
    ]
    for select, reason in {
        ".stock": "several numbers",
        ".cents": "set apart",
        "[rel=tag]": "no number",
    }.items():
        with pytest.raises(PermanentError, match=f'the field "n" is .*{reason}'):
            await g.dom.extract_records(":root", {"n": typed(select, "number")})
    for source in (typed("p", "price"), typed("p", "text", pattern="("), "data=Product"):
        with pytest.raises(PageError, match=r"malformed|needs a type"):
            await g.dom.extract_records(":root", {"n": source})


async def test_the_user_chooses_what_is_in_the_markdown(pool, site, render):
    [g] = pool(render=render)
    page = "<nav><a href=/>Home</a></nav><main><p>Tea <i>now</i></p><table><tr><td>a<td>b</table></main><footer>End"
    await g.nav.navigate_to_url(site.page(page))
    assert await g.dom.extract_markdown(content=["footer", "nav"], links="text") == "Home\n\nEnd"
    assert await g.dom.extract_markdown(remove=["text=now", "xpath=//table"]) == "Tea"
    assert await g.dom.extract_markdown("p", remove="i") == "Tea"
    assert [await g.dom.extract_markdown(one) for one in ("td", "tr")] == ["a", "| a | b |\n| --- | --- |"]
    assert (await g.dom.extract_markdown("body")).endswith("End")
