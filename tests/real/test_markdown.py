"""Manuals from real generators, crawled to Markdown. Code, tables and formulas are compared with their sources."""

import html
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import turbohtml
from markdown_it import MarkdownIt

from tests.harness import REPOSITORY
from tests.real.conftest import PYTHON, REAL

DOCS = REPOSITORY / "docs"
MODULES = REAL / "markdown/node_modules"
READER = MarkdownIt("commonmark").enable("table")
FORMULAS = [r"\frac{q^2}{7}", r"\sum_{i=1}^{n} a_i b_i", r"\sqrt{x_1 + y_2}"]
TABS = {"npm": "npm install tea\nnpm test", "pnpm": "pnpm add tea"}
PROGRAM = "if (a < b && c[0] == '*') {\n    brew(tea_pot);\n\n    return 1;\n}"
TABLE = [["Kind", "Minutes"], ["Green", "2"], ["Black & white", "4"]]

MKDOCS = """
site_name: Manual
theme: {name: material, font: false, features: [content.code.copy, navigation.footer, navigation.tabs]}
extra_javascript: [/katex/katex.min.js, /katex/contrib/auto-render.min.js, typeset.js]
markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.highlight: {linenums: true, pygments_lang_class: true, anchor_linenums: true}
  - pymdownx.superfences
  - pymdownx.details
  - pymdownx.tabbed: {alternate_style: true}
  - pymdownx.arithmatex: {generic: true}
"""
VITEPRESS = """export default {
  ignoreDeadLinks: true, markdown: {math: true, lineNumbers: true, html: false},
  themeConfig: {sidebar: SIDEBAR, editLink: {pattern: "/edit"}, footer: {message: "Footer"}},
}"""


def crawl(project, url, render="http", *options):
    project.guida(
        "crawl", url, "--render", render, "--throttle", "0", "-o", f"{render}/", *options, code=None
    )
    folder = project.root / render
    return {
        str(file.relative_to(folder)): file.read_text().split("---\n", 2)[2] for file in folder.rglob("*.md")
    }


def code_in(markdown):
    return [
        (one.info.replace("text", ""), one.content.strip("\n"))
        for one in READER.parse(markdown)
        if one.type == "fence"
    ]


def words_of(element):
    """MkDocs shows the backslash that keeps a bar in its cell."""
    return " ".join(element.text.replace("\\|", "|").split())


def tables_in(markdown):
    tables = turbohtml.parse(READER.render(markdown)).select("table")
    return [[[*map(words_of, row.select("td, th"))] for row in table.select("tr")] for table in tables]


def headings_in(markdown):
    return [*map(words_of, turbohtml.parse(READER.render(markdown)).select("h1, h2, h3"))]


def formulas_in(markdown):
    """Without the spaces and the braces around one sign, which mean nothing."""
    return [re.sub(r"\s|(?<=[_^])\{(.)\}", r"\1", one) for one in re.findall(r"\$+([^$]+)\$+", markdown)]


def write_manual(folder, special):
    """guida's own guides are the source, with one more page for what they lack."""
    sources = {file.name: file.read_text() for file in DOCS.glob("*.md") if "mermaid" not in file.read_text()}
    inline, shown = " and ".join(f"${one}$" for one in FORMULAS[1:]), f"$$\n{FORMULAS[0]}\n$$"
    links = "\n".join(f"- [{name}]({name})" for name in sources)
    sources["index.md"] = f"# Tea\n\n{shown}\n\nWith {inline} in a line.\n\n{special}\n\n{links}\n"
    folder.mkdir()
    for picture in DOCS.glob("*.png"):
        shutil.copy(picture, folder)
    for name, source in sources.items():
        (folder / name).write_text(source)
    return sources


def build_mkdocs(home):
    tabs = "".join(
        f'=== "{name}"\n\n    ```sh\n    {code.replace(chr(10), chr(10) + "    ")}\n    ```\n\n'
        for name, code in TABS.items()
    )
    sources = write_manual(home / "docs", f'{tabs}??? note "More"\n\n    Folded words.')
    (home / "docs/typeset.js").write_text("renderMathInElement(document.querySelector('article'))")
    (home / "mkdocs.yml").write_text(MKDOCS + "use_directory_urls: false\n")
    subprocess.run([PYTHON, "-m", "mkdocs", "build", "--quiet"], cwd=home, check=True)
    return sources, home / "site"


def build_vitepress(home):
    tabs = "".join(f"```sh [{name}]\n{code}\n```\n" for name, code in TABS.items())
    sources = write_manual(
        home / "docs", f"::: code-group\n{tabs}:::\n\n::: details More\nFolded words.\n:::"
    )
    (home / "node_modules").symlink_to(MODULES)
    (home / "docs/.vitepress").mkdir()
    sidebar = [{"text": name, "link": f"/{name[:-3]}"} for name in sources]
    (home / "docs/.vitepress/config.mjs").write_text(VITEPRESS.replace("SIDEBAR", repr(sidebar)))
    subprocess.run([MODULES / ".bin/vitepress", "build", "docs"], cwd=home, check=True)
    return sources, home / "docs/.vitepress/dist"


@pytest.mark.parametrize("build", [build_mkdocs, build_vitepress], ids=["MkDocs Material", "VitePress"])
def test_markdown_comes_back_from_a_site_that_was_built_of_it(project, serve_folder, tmp_path_factory, build):
    sources, site = build(tmp_path_factory.mktemp("manual"))
    url = serve_folder(site, rules=f"location /katex/ {{ alias {MODULES}/katex/dist/; }}")
    pages = crawl(project, f"{url}/")
    assert pages.keys() == sources.keys()
    for name in sources.keys() - {"index.md"}:
        for part in (code_in, tables_in, headings_in):
            assert part(pages[name]) == part(sources[name]), name
    index = pages["index.md"]
    assert formulas_in(index) == formulas_in(" ".join(f"${one}$" for one in FORMULAS))
    assert all(f"**{name}**\n\n```sh\n{code}\n```" in index for name, code in TABS.items())
    assert "Folded words." in index
    assert crawl(project, f"{url}/", "browser") == pages


def comment(code_block, formulas=""):
    rows = "".join(
        "<tr>" + "".join(f"<td>{html.escape(cell)}</td>" for cell in row) + "</tr>" for row in TABLE
    )
    return f"/** Brews tea.\n\n{code_block}\n\n<table>{rows}</table>\n\n{formulas}\n*/\n"


def test_doxygen(project, serve_folder, tmp_path_factory):
    home = tmp_path_factory.mktemp("doxygen")
    formulas = f"\\f[{FORMULAS[0]}\\f] With " + " and ".join(f"\\f${one}\\f$" for one in FORMULAS[1:])
    (home / "tea.h").write_text(
        comment(f"@code\n{PROGRAM}\n@endcode", formulas) + "struct Pot { int size; };"
    )
    header = Path("/usr/include/stdio.h").read_text().expandtabs(4)
    (home / "stdio.h").write_text(header)
    settings = "EXTRACT_ALL=YES USE_MATHJAX=YES MATHJAX_RELPATH=none STRIP_CODE_COMMENTS=NO HAVE_DOT=NO"
    (home / "Doxyfile").write_text(
        "\n".join([*settings.split(), "GENERATE_LATEX=NO", "DISABLE_INDEX=NO", "HTML_DYNAMIC_MENUS=NO"])
    )
    subprocess.run(["doxygen", "-q"], cwd=home, check=True)
    pages = crawl(project, f"{serve_folder(home / 'html')}/")
    pot = pages["structPot.md"]
    assert "Pot Struct Reference" in pot and "Generated by" not in pot
    assert (code_in(pot), tables_in(pot)[-1]) == ([("", PROGRAM), ("", "int Pot::size")], TABLE)
    assert re.findall(r"\$+([^$]+)\$+", pot) == FORMULAS
    [(_, listing)] = code_in(pages["stdio_8h_source.md"])
    assert listing.splitlines() == [line.rstrip() for line in header.splitlines()]


def test_javadoc(project, serve_folder, tmp_path_factory):
    home = tmp_path_factory.mktemp("javadoc")
    members = "/** Pours a cup. */ public int pour(String cup) { return 1; }"
    source = comment(f"<pre>{{@code\n{PROGRAM}\n}}</pre>") + f"public class Pot {{ {members} }}"
    (home / "Pot.java").write_text(f"package tea;\n{source}")
    subprocess.run(["javadoc", "-quiet", "-Xdoclint:none", "-d", "html", "Pot.java"], cwd=home, check=True)
    pot = crawl(project, f"{serve_folder(home / 'html')}/tea/Pot.html", "http", "--max-depth", "0")["Pot.md"]
    assert ("", PROGRAM) in code_in(pot) and TABLE in tables_in(pot) and "Skip navigation" not in pot
    assert [
        ["Modifier and Type", "Method", "Description"],
        ["int", "pour(String cup)", "Pours a cup."],
    ] in tables_in(pot)


def test_the_manual_of_git(project, serve_folder):
    """It is made with AsciiDoc. Every letter but those of the footer must come through."""
    root = Path("/usr/share/doc/git-doc")
    pages = crawl(project, f"{serve_folder(root)}/git.html", "http", "--include", "/git-*.html")
    assert len(pages) > 100
    for name, markdown in pages.items():
        body = turbohtml.parse((root / name).with_suffix(".html").read_text()).select_one("body")
        written = turbohtml.parse(READER.render(markdown)).text
        assert re.sub(r"[\W_]", "", written) == re.sub(r"[\W_]", "", body.remove("#footer").text), name
        assert len(code_in(markdown)) == len(body.select("pre")), name


def test_the_manual_of_java_util(project, serve_folder):
    root = max(Path("/usr/share/doc").glob("openjdk-*-jre-headless/api")) / "java.base/java/util"
    pages = crawl(project, f"{serve_folder(root)}/package-summary.html", "http", "--max-depth", "1")
    assert len(pages) > 100
    for name, markdown in pages.items():
        main = turbohtml.parse((root / name).with_suffix(".html").read_text()).select_one("main")
        code = [re.sub(r"^\s*\n", "", one.text.replace("\xa0", " ").rstrip()) for one in main.select("pre")]
        blocks = [one for _, one in code_in(markdown)]
        assert [one for one in blocks if one in code] == [one for one in code if one], name
        # A few samples have no <pre>. The signatures in the tables are no samples.
        samples = [one for one in main.select("code") if not one.closest("pre, .summary-table")]
        for block in (one for one in blocks if one not in code):
            assert "".join(block.split()) in ["".join(one.text.split()) for one in samples], name
        rows = sum(len(table) - 1 for table in tables_in(markdown))
        assert rows >= len(main.select(".summary-table > .col-last:not(.table-header)")), name
