"""What a page's HTML gives as Markdown."""

import html
import random
import time

import pytest
import turbohtml
from markdown_it import MarkdownIt

from guida_cli.pages.markdown import about, writer

READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PROSE = "".join(
    f"<p>Copper kettle {n} boils faster than a clay one, and it lasts longer than any of the others do.</p>"
    for n in range(20)
)
SHARED = "<meta property=og:type content=article>"


def markdown(body, head=""):
    tree = writer.tree_of(f"<html><head>{head}</head><body>{body}")
    return writer.to_markdown(tree, "http://a/docs/page")


def fenced(code, language=""):
    return f"```{language}\n{code}\n```"


CODE = {
    "sphinx": (
        '<div class="highlight-python"><div class="highlight"><pre><span class="linenos">1</span>if a:\n'
        '<span class="linenos">2</span>    b(<span class="c comment">1</span>)\n</pre></div></div>',
        "python",
    ),
    "pygments table": (
        '<div class="language-python highlight"><table class="highlighttable"><tr><td class="linenos"><pre>1\n2</pre>'
        '<td class="code"><div><pre><code>if a:\n    b(1)</code></pre></div></table></div>',
        "python",
    ),
    "mediawiki": (
        '<div class="mw-highlight mw-highlight-lang-python"><pre>if a:\n    b(1)</pre></div>',
        "python",
    ),
    "vitepress": (
        '<div class="language-python line-numbers-mode"><button class=copy>Copy</button><span class=lang>python</span>'
        "<pre><code><span class=line>if a:</span>\n<span class=line>    b(1)</span></code></pre>"
        "<div class=line-numbers-wrapper><span class=line-number>1</span><br><span class=line-number>2</span>"
        "</div></div>",
        "python",
    ),
    "doxygen": (
        "<div class=fragment><div class=line><span class=lineno>  1</span>if a:</div>\n<div class=line>"
        "<span class=lineno>  2</span>&#160;   <a href=b>b</a>(1)</div><div class=ttc>A tip</div></div>",
        "",
    ),
    "docusaurus": (
        '<pre class="prism-code language-python"><code><div class=token-line>if a:<br></div>'
        "<div class=token-line>    b(1)<br></div></code></pre>",
        "python",
    ),
    "hugo": (
        '<pre><code data-lang=python><span style="user-select:none">1</span>if a:\n'
        '<span style="user-select:none">2</span>    b(1)</code></pre>',
        "python",
    ),
    "hexo": (
        "<table><tr><td class=gutter><pre><span class=line>1</span><br><span class=line>2</span></pre>"
        "<td class=code><pre><span class=line>if a:</span><br><span class=line>    b(1)</span><br></pre></table>",
        "",
    ),
    "gist": (
        "<table class=highlight data-tagsearch-lang=Python><tr><td class=blob-num><td class=blob-code>if a:"
        "<tr><td class=blob-num><td class=blob-code>    b(1)</table>",
        "python",
    ),
    "pandoc": (
        '<pre class="sourceCode python"><code class="sourceCode python">if a:\n    b(1)</code></pre>',
        "python",
    ),
    "javadoc's source": (
        "<pre><span class=source-line-no>001</span>if a:\n<span class=source-line-no>002</span>    b(1)</pre>",
        "",
    ),
    "rustdoc's source": (
        "<div class=example-wrap><pre class=rust><a href=#1 data-nosnippet>1</a>if a:\n"
        "<a href=#2 data-nosnippet>2</a>    b(1)</pre></div>",
        "rust",
    ),
    "trac": (
        "<table class=code><thead><tr><th class=lineno><th><tbody><tr><th>1<td>if a:\n<tr><th>2<td>    b(1)</table>",
        "",
    ),
    "gitea": ("<table><tr><td><td class=lines-code>if a:\n<tr><td><td class=lines-code>    b(1)</table>", ""),
    "mdn": ('<div><span>js</span></div><pre class="brush: js">if a:\n    b(1)</pre>', "js"),
    "exdoc": ('<pre><code class="makeup elixir">if a:\n    b(1)</code></pre>', "elixir"),
    "no pre": ("<p><code class=language-js>if a:<br>&nbsp;&nbsp;&nbsp;&nbsp;b(1)</code></p>", "js"),
    "styled": ('<div style="white-space: pre">if a:\n    b(1)</div>', ""),
    "in a link": ("<a href=x><pre>if a:\n    b(1)</pre></a>", ""),
}


@pytest.mark.parametrize("generator", CODE)
def test_code_keeps_its_lines_and_language(generator):
    source, language = CODE[generator]
    assert markdown(source) == fenced("if a:\n    b(1)", language)


MATHML = "<mfrac><msup><mi>q</mi><mn>2</mn></msup><mn>7</mn></mfrac>"
TEX = r"\frac{q^2}{7}"
WRITTEN = {
    f"<span class=katex><span class=katex-mathml><math><semantics>{MATHML}<annotation encoding=application/x-tex>"
    f"{TEX}</annotation></semantics></math></span><span class=katex-html>7q2</span></span>": f"${TEX}$",
    f"<math display=block>{MATHML}</math>": f"$${TEX}$$",
    f"<mjx-container><svg></svg><mjx-assistive-mml><math>{MATHML}</math></mjx-assistive-mml>": f"${TEX}$",
    f"<span class=MathJax>7q2</span><script type=math/tex>{TEX}</script>": f"${TEX}$",
    rf"<span class=mwe-math-element><span style='display:none'><math alttext='{{\displaystyle {TEX}}}'></math></span>"
    "<img src=f.svg></span>": f"${TEX}$",
    f"<img class=formulaInl src=f.png alt='${TEX}$'>": f"${TEX}$",
    rf"a \({TEX}\) b \[a_1 * b_2\] c $x_1$": f"a ${TEX}$ b\n\n$$a_1 * b_2$$\n\nc $x_1$",
    "<math><munderover><mo>∑</mo><mi>i</mi><mi>n</mi></munderover><mroot><mi>π</mi><mn>3</mn></mroot></math>": (
        r"$\sum_i^n\sqrt[3]{\pi}$"
    ),
    r"$5 or $6 for a_b, and <code>\(x\)</code>": r"$5 or $6 for a_b, and `\(x\)`",
    r"<span class=math>\(a&lt;b onclick=x>\)</span>": "$a< b onclick=x>$",
    "<mjx-container class=MathJax><svg><g data-mml-node=math><g data-mml-node=msubsup><g data-mml-node=mi>"
    "<path data-c=1D465 /></g><g data-mml-node=mn transform='translate(6,4)'><path data-c=32 /></g>"
    "<g data-mml-node=mn transform='translate(6,-2)'><path data-c=31 /></g></g></g></svg></mjx-container>": "$x_1^2$",
    "<mml:math><mml:mfrac><mml:mi>a</mml:mi><mml:mi>b</mml:mi></mml:mfrac></mml:math>": r"$\frac{a}{b}$",
    f"<pre><code class=language-math>{TEX}</code></pre>": f"$${TEX}$$",
    "<script src=mathjax.js></script>$a*b*c$ costs $5, or $6": "$a*b*c$ costs $5, or $6",
    # Tables
    "<table><tr><th>a<th>b<tr><td rowspan=2>1<td>2<br>3<tr><td>4|<tr><td colspan=2>5<tr><td>6</table>": (
        "| a | b |\n| --- | --- |\n| 1 | 2<br>3 |\n| 1 | 4\\| |\n| 5 |  |\n| 6 |  |"
    ),
    "<table><tr><th>Name<th>Use<tr><td>f<td><pre>f(\n  1)</pre></table>": (
        "**Name**\n\nf\n\n**Use**\n\n```\nf(\n  1)\n```"
    ),
    "<div class='summary-table two-column-summary'><div class=table-header>a</div><div class=table-header>b</div>"
    "<div>1</div><div>2</div></div>": "| a | b |\n| --- | --- |\n| 1 | 2 |",
    # What is not shown at once
    "<div class=tabs><label>npm</label><label>pnpm</label></div><div><p>one</p><p hidden>two</p></div>": (
        "**npm**\n\none\n\n**pnpm**\n\ntwo"
    ),
    "<h2>Peak<span class=mw-editsection>[edit]</span></h2><div class=mw-collapsible-content style='display: none'>"
    "Folded</div><p hidden>Thanks!</p>": "## Peak\n\nFolded",
    "<p>a</p><template id=B:0></template>Loading<!--/$--><p>c</p><div hidden id=S:0><p>b</p></div>": "a\n\nb\n\nc",
    "<p>a</p><template id=B:0></template><!--$?--><template id=B:1></template>x<!--/$-->y<!--/$-->"
    "<div hidden id=S:0><p>b</p></div><div hidden id=S:1></div>": "a\n\nb",
    "<ul class=nav><li><a data-toggle=tab href=#a>Linux</a><li><a data-toggle=tab href=#b>Mac</a></ul>"
    "<div><div class=tab-pane>apt</div><div class=tab-pane>brew</div></div>": "**Linux**\n\napt\n\n**Mac**\n\nbrew",
    "<div id=app></div><noscript><p>Open from nine to five.</p></noscript>": "Open from nine to five.",
    "<div id=app></div><noscript>Please enable JavaScript.</noscript>": "",
    "<div style='visibility: hidden'>Shown once the fonts load</div>": "Shown once the fonts load",
    # Links and prose
    "<h2>Tea <a href=/e>[edit]</a><a class=anchor href=#t>Link to Tea</a></h2>"
    "<h2>2 <a class=anchor href=#c>Cups</a></h2>"
    "<dl><dt>--all<dd>Each<sup><a href=#n>1</a></sup></dl>": (
        "## Tea\n\n## 2 Cups\n\n--all\n\nEach[1](http://a/docs/page#n)"
    ),
    "<a href='data:text/html,x'>a</a> <a href=' JavaScript:x'>b</a> <img srcset='c.png 1x' alt=c>": (
        "a b ![c](http://a/docs/c.png)"
    ),
    "<a href=x><h2>Card</h2><p>Text</p></a><a href=y><i class=icon></i></a>": "## [Card](http://a/docs/x)\n\nText",
    "<p><b>Note:</b>a&nbsp;<i>b<br></i>c&nbsp;</p><p><span style='white-space: pre-wrap'>d</span>": (
        "Note:a *b*  \nc\n\nd"
    ),
}


@pytest.mark.parametrize("source", WRITTEN, ids=range(len(WRITTEN)))
def test_formulas_tables_tabs_and_links(source):
    assert markdown(source) == WRITTEN[source]


def test_no_text_becomes_markup_however_it_is_split():
    chance = random.Random(1)
    words = [*"<>\\![)`#&|\n ", "img src=x", "script", "](", "x", "- ", "1. ", "lt;"]
    tags = [*"bip", "span", "code", "li", "h2", "td", "table", "br", "sup", "blockquote", "pre", "a href=u"]
    pieces = [
        *map(html.escape, words * 2),
        *(f"<{tag}>" for tag in tags),
        *(f"</{tag.split()[0]}>" for tag in tags),
    ]
    for _ in range(1000):
        source = "".join(chance.choices(pieces, k=25))
        written = markdown(source)
        read = turbohtml.parse(READER.render(written))
        assert not read.select("img, script, a:not([href='http://a/docs/u'])"), (source, written)
        letters = [
            [one for one in tree.text if one in "<>[]\\`&"] for tree in (read, turbohtml.parse(source))
        ]
        assert set(letters[0]) == set(letters[1]), (source, written)


MENU = "<div><a href=/a>Home</a> Welcome to the shop</div>"


@pytest.mark.parametrize("head", ["", SHARED], ids=["plain", "shared"])
@pytest.mark.parametrize(
    "body",
    [
        f"{MENU}<div id=app></div><noscript>{PROSE}</noscript>",
        f"{MENU}<main><div style='display:none'>{PROSE}</div></main>",
        f"{MENU}<main>Our blog</main><div>{PROSE}</div>",
        f"{MENU}<form><div class='has-sidebar modal'>{PROSE}</div></form>",
        f"{MENU}<nav>{PROSE}</nav>",
        PROSE.replace("<p>", "<p class=share-item>"),
    ],
    ids=["noscript", "hidden", "tiny main", "named as clutter", "unclosed nav", "many small parts"],
)
def test_a_page_with_content_keeps_it(body, head):
    assert markdown(body, head).count("Copper kettle") == 20


@pytest.mark.parametrize("head", ["", SHARED], ids=["plain", "shared"])
def test_clutter_is_left_out(head):
    page = f"""<header><a href=/>CLUTTER</a></header><div class=cookie-banner>CLUTTER</div>
    <div><ul class=breadcrumbs><li><a href=/>CLUTTER</a></ul><h1>Kettles</h1>{PROSE}
    <div class=survey-banner><p>CLUTTER: take our survey</div><div id=respond><h3>CLUTTER</h3><p>CLUTTER</div>
    <form><label>CLUTTER</label><textarea></textarea></form></div>
    <div class=sidebar><a href=/x>CLUTTER</a></div><footer>CLUTTER</footer>"""
    assert markdown(page, head) == markdown(f"<h1>Kettles</h1>{PROSE}")


def test_comments_are_content_only_in_a_forum():
    comments = f"<div id=comments>{PROSE.replace('Copper', 'Tin')}</div>"
    assert "Tin" not in markdown(f"<h1>Kettles</h1>{PROSE}{comments}", SHARED)
    assert "Tin" in markdown(f"<h1>Kettles</h1><p>Which kettle boils fastest of all?</p>{comments}", SHARED)


def test_a_manual_keeps_what_is_only_named_like_clutter():
    page = f"""<main><ul class=menu><li><a href=/>Home</a></ul>{PROSE}
    <section id=cookies><h2>KEPT</h2><p>KEPT</section><aside class=note>KEPT</aside>
    <div class=menu-item>KEPT Margherita, $12 <a href=/order>Order</a></div>
    <h2>Related</h2><ul><li><a href=x>KEPT</a></ul><p class=author>KEPT</main>"""
    written = markdown(page, SHARED + "<meta name=generator content=mkdocs-1.6>")
    assert (written.count("KEPT"), "Home" in written) == (6, False)


def test_a_manual_keeps_its_title_and_loses_the_links_before_it():
    column = "<div id=left><ul>" + "<li><a href=x>Another page</a>" * 30 + "</ul></div>"
    page = f"{column}<div id=top><h1>tea(1) Manual</h1><p>Brews.</p></div><div id=content>{PROSE * 9}</div>"
    assert markdown(page, "<title>tea(1)</title>").startswith("# tea(1) Manual\n\nBrews.\n\nCopper")
    assert markdown(f"{column}<div><h1>Tea</h1>{PROSE}</div>").startswith("# Tea\n\nCopper")


def test_a_reference_that_is_not_known_as_one_keeps_its_repeats_and_sections():
    section = "<section id={0}><h2>{0}</h2><p>The name of the kettle, as it is printed.</p></section>"
    page = f"<h1>API</h1>{PROSE}<pre>boil()</pre>" + "".join(map(section.format, ["Search", "Cookies"]))
    assert markdown(page, SHARED).count("as it is printed") == 2


@pytest.mark.parametrize("box", ["footer", "div class=cookie-consent"])
def test_small_print_is_left_out_though_it_outweighs_the_content(box):
    small_print = f"<{box}>{PROSE.replace('Copper', 'Our cookies') * 3}<button>OK</button>"
    assert markdown(f"<h1>Kettles</h1>{PROSE}{small_print}", SHARED) == markdown(f"<h1>Kettles</h1>{PROSE}")


def test_the_cards_of_a_category_are_kept_beside_its_prose():
    cards = "".join(f"<li><a href={n}><img src=k.png>Kettle {n}</a> $1{n}" for n in range(9))
    page = f"<div class=search-results><ul>{cards}</ul></div><div>{PROSE}</div>"
    assert markdown(page, "<meta property=og:type content=website>").count("$1") == 9


def test_the_table_of_an_app_is_kept_beside_its_help():
    rows = "".join(f"<tr><td><a href={n}>Order {n}</a><td>Paid" for n in range(9))
    table = f"<div class=wrap><form><table><thead><tr><th>Order<th>State<tbody>{rows}</table></form></div>"
    help_text = "".join(PROSE.replace("Copper", metal) for metal in ("Tin", "Iron", "Steel", "Brass"))
    page = f"<div class=help>{help_text}</div>{table}"
    assert markdown(page, "<meta property=og:type content=website>").count("Paid") == 9


def test_what_a_page_says_of_itself():
    head = """<meta name=Description content=' Hot\ntea'><script type=application/ld+json>
    {"@graph": [{"datePublished": "2024-03-05T10:00:00Z"}]}</script>"""
    found = about.about(writer.tree_of(f"<html lang=de>{head}"))
    assert found == {"description": "Hot tea", "language": "de", "date": "2024-03-05"}


@pytest.mark.parametrize("head", ["", SHARED], ids=["plain", "shared"])
@pytest.mark.parametrize(
    "body",
    [
        "<div class=menu><a href=x>A sentence that is long enough to count.</a>" * 600,
        "<table><td>x" * 1000,
        "<pre>" + "<div>x" * 2000,
        "<math>" + "<mrow>" * 2000 + "<mi>x",
        "<table>" + "<tr><td colspan=999 rowspan=999>x" * 1000,
        r"\( \[ $$ \begin{a} x" * 20_000,
        "<div>" + "<pre class=language-a><span class=lineno>1</span>x</pre><div hidden>y</div><br>" * 5000,
        "<div>" + "<span class=lineno>1</span>" * 20_000 + "<pre>x</pre>",
        "<div><div role=tablist><b role=tab>a</b><b role=tab>b</b></div></div><p role=tabpanel>x</p>" * 3000,
    ],
    ids=["deep", "tables", "code", "formula", "spans", "unclosed TeX", "wide", "gutters", "tabs"],
)
def test_hostile_markup_takes_little_time(body, head):
    began = time.process_time()
    assert markdown(body, head)
    assert time.process_time() - began < 3
