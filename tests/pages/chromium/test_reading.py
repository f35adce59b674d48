"""Text, selectors and the other reads, which both render modes must give alike."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guida_cli.errors import PermanentError
from guida_cli.pages import selectors
from guida_cli.pages.errors import PageError

pytestmark = pytest.mark.asyncio(loop_scope="module")
both_modes = pytest.mark.parametrize("render", ["browser", "http"])

TEXTS = {
    "<h1>Kettle</h1><p>1 Main St<br>Ely</p><style>.a{}</style><script>1</script><b hidden>no</b>": (
        "Kettle\n1 Main St\nEly"
    ),
    "<table><tr><th>a<th> b <tr><td><p>1</p><td><td>3</table>": "a\tb\n1\t\t3",
    " a \n <b>b</b><i>c</i>\t&amp;lt; &nbsp;d <!-- <p> --> <a title='x>y'>e</a>": "a bc &lt; \xa0d e",
    "before<pre>\n  one\n\n\ttwo <b> x</b>\n</pre>after": "before\n  one\n\n\ttwo  x\nafter",
    "a<br><br>b<br><p>c</p><p></p><p>d</p>": "a\n\nb\nc\nd",
    "<noscript><p>off</p></noscript><template>t</template><iframe>i</iframe>\x01on": "on",
    "<x-a><template shadowrootmode=open><p>[<slot name=n></slot>]</p><slot>none</slot></template>"
    "l<b slot=n>n</b><i slot=no>no</i></x-a>": "[n]\nl",
    "<x-a><template shadowrootmode=open>(<x-b><template shadowrootmode=open>[<slot></slot>]</template>"
    "b<slot></slot></x-b>)</template>a</x-a><o:p></o:p>": "([ba])",
}
SHOP = """<!doctype html><ul>
<li id=a><b>Green  Tea</b> <a href=/tea>more</a></li><li id=b hidden><b>Black tea</b></li><li id=c><b>Cup</b></li></ul>
<x-card id=card><template shadowrootmode=open><h2 id=inner>Pot <a id=deep href=/pot#top>lid</a></h2></template></x-card>
<input id=save type=submit value=Save><script id=data>tea = "<b>"</script>
<svg id=icon viewBox="0 0 1 1"></svg><template id=later><li id=no>Tea</li></template>"""
FOUND = {
    'li:has-text("TEA")': "a b",
    "li:not(:has-text('tea'))": "c",
    'li:has(> b:has-text("green tea")) + li': "b",
    'li:nth-child(2n + 1):has-text("")': "a c",
    "li:has(~ li[hidden]), #card > h2": "a inner",
    "body x-card a": "deep",
    "x-card:has(a)": "card",
    'script:has-text("tea")': "data",
    "text=pot": "inner",
    'text="Save"': "save",
    'text="sav"': "",
    "xpath=//li[b='Cup' or a]": "a c",
    "css=li:first-child": "a",
    "[viewBox^='0 0']": "icon",
    "template, :has(> #no), h2 :link": "deep later",
}


@both_modes
async def test_text_is_what_a_reader_would_copy(pool, site, render):
    [g] = pool(render=render)
    await g.nav.navigate_to_url(
        site.page("<!doctype html>" + "".join(f"<div class=t>{one}</div>" for one in TEXTS))
    )
    assert await g.dom.extract_all(".t") == [*TEXTS.values()]
    assert await g.dom.extract_all("b[hidden], script, pre b") == ["1", "no", " x"]
    assert await g.dom.extract_content(".t", raw=True) == "Kettle1 Main StEly.a{}1no"
    assert await g.dom.extract_records("tr", {"row": "", "first": "> *"}) == [
        {"row": "a\tb", "first": "a"},
        {"row": "1\t\t3", "first": "1"},
    ]


async def test_both_modes_read_the_same_from_random_markup(pool, site):
    """With no `select` or `textarea`, which the two parsers place differently in a broken table."""
    chance = random.Random(1)
    tags = [
        "p",
        "div",
        "b",
        "pre",
        "table",
        "tr",
        "td",
        "li",
        "br",
        "span hidden",
        "h2",
        "option",
    ]
    pieces = [*(f"<{tag}>" for tag in tags), *(f"</{tag.split()[0]}>" for tag in tags), *" \n\t\xa0"]
    pieces += ["tea", "Cup ", "&lt;p&gt;", "<!--x-->", "<script>0<1</script>", "<a href=x>", "</a>"] * 3
    queries = [
        "body",
        "p, td, li, b",
        "text=tea",
        'text="tea"',
        'div :has-text("cup"):not(b)',
        "xpath=//td/..|//p/text()",
    ]
    tabs = [pool(render=render)[0] for render in ("browser", "http")]
    for _ in range(40):
        markup = "<!doctype html><body>" + "".join(chance.choices(pieces, k=80))
        reads, url = [], site.page(markup)
        for g in tabs:
            await g.nav.navigate_to_url(url)
            reads.append(
                [await g.dom.extract_all(query) for query in queries] + [await g.dom.extract_markdown()]
            )
        assert reads[0] == reads[1], markup


@both_modes
async def test_one_selector_language(pool, site, render):
    [g] = pool(render=render)
    await g.nav.navigate_to_url(site.page(SHOP))
    assert {one: " ".join(await g.dom.extract_all(one, attribute="id")) for one in FOUND} == FOUND
    assert await g.dom.extract_all("text=tea") == ["Green Tea"]
    assert await g.dom.extract_all("xpath=//li/a/@href | //li[3]//text()") == ["/tea", "Cup"]
    assert await g.dom.extract_links() == [f"{site.url}/tea", f"{site.url}/pot"]
    fields = {"url": "xpath=.//a/@href", "name": "text=green", "id": "xpath=@id"}
    assert await g.dom.extract_records("#a", fields) == [
        {"url": f"{site.url}/tea", "name": "Green Tea", "id": "a"}
    ]
    assert await g.dom.extract_html("template") == '<template id="later"><li id="no">Tea</li></template>'
    assert "data-guida" not in await g.dom.extract_html('li:has-text("cup")')
    for bad in [
        "",
        "li >",
        "a,,b",
        "li:has(",
        "li:nope",
        "text=",
        "xpath=//[",
        "xpath=//a/\x0f",
        "xpath=count(//a)",
        'a:nope:has-text("x")',
    ]:
        with pytest.raises(PageError, match="is not a valid"):
            await g.dom.extract_content(bad)


@both_modes
async def test_the_state_of_fields_follows_from_the_html(pool, site, render):
    [g] = pool(render=render)
    form = """<select><option id=a><option></select>
    <input type=radio name=r checked><input id=b type=radio name=r checked>
    <fieldset id=c disabled><input id=d></fieldset><input id=e>"""
    await g.nav.navigate_to_url(site.page(form))
    selectors = [":checked", ":disabled", ":read-write", "xpath=//FIELDSET/INPUT"]
    assert [await g.dom.extract_all(one, attribute="id") for one in selectors] == [
        ["a", "b"],
        ["c", "d"],
        ["e"],
        ["d"],
    ]


async def test_an_action_finds_what_a_read_finds(g, site):
    note = "<script>onclick = (event) => (document.title = event.composedPath().find((e) => e.id).id, false)</script>"
    await g.nav.navigate_to_url(site.page(SHOP + note))
    for selector in [
        "li:not(:has-text('tea'))",
        "body x-card a",
        'text="Save"',
        "xpath=//li/b/text()",
        "text=lid",
    ]:
        await g.dom.wait_for_selector(selector)
        await g.dom.click(selector)
        expected = {"xpath=//li/b/text()": "a"}.get(selector) or await g.dom.extract_attribute(selector, "id")
        assert await g.dom.extract_content("title") == expected


@given(
    st.lists(
        st.sampled_from(
            ["a", ".b", " ", ">", ",", "(", ")", ":has(", ":not(", ':has-text("x")', "[", '"', "\\"]
        )
    )
)
async def test_any_text_is_a_selector_or_a_clear_error(pieces):
    try:
        parsed = selectors.parse("".join(pieces))
    except PageError as error:
        assert "is not a valid" in str(error)
    else:
        assert not parsed.value or selectors.parse(parsed.value).alternatives == parsed.alternatives


@both_modes
async def test_links_give_each_page_once_and_keep_routes(pool, site, render):
    [g] = pool(render=render)
    hrefs = ["/a#one", "/a#two", "/a", "/a#/cart#x", "/a#!/cart", "/b#"]
    await g.nav.navigate_to_url(site.page("".join(f"<a href='{href}'></a>" for href in hrefs)))
    assert await g.dom.extract_links() == [
        site.url + path for path in ("/a", "/a#/cart#x", "/a#!/cart", "/b")
    ]


@both_modes
async def test_markdown_html_values_and_metadata(pool, site, render):
    [g] = pool(render=render)
    page = """<!doctype html><html lang=de><title> Tea
    shop</title><meta name=Description content=Hot><link rel=canonical href=/shop><meta property=og:title content=T>
    <script type=application/ld+json>[{"name": "a
    b"}]</script><script type=application/ld+json>{oops</script>
    <header><a href=/>Home</a></header><div class=sidebar><a href=/x>X</a></div>
    <h1>Tea <a href=#tea>¶</a></h1><p>2*3 is <b>no</b> &lt;b&gt; 2<sup>3</sup>, <a href=up>see</a> __init__ a_b</p>
    <ul><li>hot</ul><table><tr><th>a<tr><td>1</table><div class=highlight-sh><pre><a href=ls>ls</a> *</pre></div>
    <footer><input value=a><textarea>\nb</textarea><select><option>c<option selected value=d>D</select>
    <select multiple><option selected>e</select></footer>"""
    url = site.page(page)
    await g.nav.navigate_to_url(url)
    assert await g.dom.extract_markdown() == (
        f"# Tea\n\n2\\*3 is **no** \\<b> 2^3^, [see]({site.url}/up) \\_\\_init\\_\\_ a_b\n\n- hot\n\n"
        "| a |\n| --- |\n| 1 |\n\n```sh\nls *\n```"
    )
    assert [await g.dom.extract_markdown(one) for one in ("header", "h2")] == [f"[Home]({site.url}/)", None]
    assert await g.dom.extract_html("ul") == "<ul><li>hot</li></ul>"
    fields = ["input", "textarea", "select", "[multiple]", "h2"]
    assert [await g.dom.extract_value(one) for one in fields] == ["a", "b", "d", ["e"], None]
    with pytest.raises(PageError, match="no input"):
        await g.dom.extract_value("h1")
    found = await g.dom.extract_metadata()
    assert (found.title, found.description, found.language) == ("Tea shop", "Hot", "de")
    assert (found.canonical_url, found.open_graph) == (f"{site.url}/shop", {"title": "T"})
    assert (found.json_ld, await g.nav.current_url()) == ([{"name": "a     b"}], url)


@both_modes
async def test_an_iframe_of_any_origin_is_read_by_selector_or_name(pool, site, render):
    [g] = pool(render=render)
    inner = site.page("<h1>inner</h1><iframe srcdoc='<h1>innermost'></iframe><a href=x></a>", delay=0.1)
    far, broken = inner.replace("127.0.0.1", "localhost"), site.page("<h1>no", status=500)
    frames = f"<iframe name=near src={inner}></iframe><iframe id=far src={far}></iframe><iframe id=bad src={broken}>"
    await g.nav.navigate_to_url(site.page(f"<h1>outer</h1>{frames}"))
    ways = ["near", "far", "iframe + iframe", ["#far", "iframe"], None]
    assert [await g.dom.extract_content("h1", frame=way) for way in ways] == [
        *["inner"] * 3,
        "innermost",
        "outer",
    ]
    assert await g.dom.extract_links(frame="far") == [f"{far.rpartition('/')[0]}/x"]
    with pytest.raises(PageError, match="no iframe that matches 'h1'"):
        await g.dom.extract_content("h1", frame="h1")
    with pytest.raises(Exception, match="answered 500"):
        await g.dom.extract_content("h1", frame="bad")


@pytest.mark.parametrize(
    "trick",
    [
        "<script>var URL, JSON = 1, performance = 2, Promise = 3, Set = 4, Symbol = 5, Object = 6</script>",
        "<script>Array.prototype.toJSON = Element.prototype.getAttribute = Array.from = () => 'no'</script>",
        "<img name=querySelectorAll><img name=readyState><img name=images><img name=baseURI><i id=guida></i>",
    ],
)
async def test_nothing_that_a_page_defines_changes_a_read(g, site, trick):
    fields = "".join(
        f"<input name={name}>" for name in ("getAttribute", "firstChild", "shadowRoot", "localName")
    )
    late = "<script>setTimeout(() => document.getElementById('late').append('late'), 50)</script>"
    await g.title(site.page(f"<form id=f>{fields}<a href=/next id=late></a></form>{trick}{late}"))
    assert await g.dom.extract_records("form", {"id": "@id", "text": "", "url": "a@href"}) == [
        {"id": "f", "text": "late", "url": f"{site.url}/next"}
    ]
    assert await g.dom.evaluate("(n) => n + 1", 1) == 2


async def test_a_sandboxed_page_is_waited_for_and_read(g, site):
    sandbox = {"Content-Security-Policy": "sandbox"}
    assert await g.title(site.page("<h1>in</h1><script>1</script>", headers=sandbox)) == "in"
    await g.dom.wait_for_selector("h1", state="visible")
    assert (await g.dom.scroll()).at_end


async def test_xhtml_has_its_entities_in_both_modes(pool, site):
    page = """<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Strict//EN" "xhtml1-strict.dtd">
    <html xmlns="http://www.w3.org/1999/xhtml"><head><title>t</title></head><body><h1>caf&eacute;</h1><p/>x</body></html>"""
    for render in ("browser", "http"):
        [g] = pool(render=render)
        await g.nav.navigate_to_url(site.page(page, kind="application/xhtml+xml"))
        assert await g.dom.extract_all("html > body, p") == ["café\nx", ""]


@pytest.mark.parametrize(
    ("render", "markup", "limit"),
    [
        ("http", "<div>" * 80_000, "levels of nesting"),
        ("http", "<p>" * 1_100_000, "elements"),
        ("browser", "<p>" * 6_000_000, "elements"),
    ],
    ids=["deep", "wide", "browser"],
)
async def test_a_page_past_a_limit_fails_alone(pool, site, render, markup, limit):
    [g] = pool(render=render)
    with pytest.raises(PermanentError, match=f"past guida's limit of [\\d,]+ {limit}"):
        await g.item(site.page(markup))
    assert await g.item(site.page("<div>" * 400 + "<p>x" * 30_000 + "<h1>next")) == "next"
