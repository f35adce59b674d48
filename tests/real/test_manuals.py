"""Every page of two real manuals, read in both render modes, and a third manual's search."""

import re
import subprocess
from pathlib import Path

import pytest
import turbohtml

from tests.real.conftest import PYTHON

MANUALS = {"python": "python3*/html", "postgresql": "postgresql-doc-*/html"}
CONTENT = {"python": "[role=main]", "postgresql": "body"}
READ = """
from hashlib import sha256

async def main(g):
    await g.nav.navigate_to_url(g.input["url"])
    inside = g.input["content"]
    reads = {
        "text": await g.dom.extract_content(inside),
        "blocks": await g.dom.extract_all(f"{inside} :is(h1, h2, pre, pre span:first-child, tr, dt)"),
        "links": await g.dom.extract_links(inside),
        "rows": await g.dom.extract_records(f"{inside} tr", {"td": "td", "a": "a@href", "last": "xpath=td[last()]"}),
        "has-text": await g.dom.extract_all(f'{inside} p:has-text("example"):not(:has(code:has-text("e")))'),
        "text=": await g.dom.extract_all("text=returns the"),
        "xpath": await g.dom.extract_all("xpath=//h2/following-sibling::p[1] | //h1//a/@href"),
        "metadata": await g.dom.extract_metadata(),
    }
    g.store.put(g.worker.get_context().queue_name, g.input["url"], {
        "markdown": await g.dom.extract_markdown(),
        "found": [name for name, read in reads.items() if read],
        **{name: sha256(repr(read).encode()).hexdigest() for name, read in reads.items()},
    })
    g.queue.commit()
"""


@pytest.mark.parametrize("name", MANUALS)
def test_both_render_modes_read_the_same_from_every_page(project, serve_folder, name):
    root = max(Path("/usr/share/doc").glob(MANUALS[name]))
    url, files = serve_folder(root), sorted(root.rglob("*.html"))
    project.write("read.py", READ)
    # With the pages' scripts blocked, the HTML alone decides what they hold.
    pool = {"script": "read.py", "concurrency": 4, "maxRetries": 0, "timeout": "3m"}
    modes = {"browser": {"images": False, "block": ["*.js"]}, "http": {"render": "http"}}
    project.pools(*(pool | {"queue": queue, "browser": options} for queue, options in modes.items()))
    for queue in modes:
        items = [{"url": f"{url}/{file.relative_to(root)}", "content": CONTENT[name]} for file in files]
        project.enqueue(items, queue=queue)
    project.drain()

    browser, plain = map(project.results, modes)
    assert len(browser) == len(plain) == len(files) > 500
    assert [
        (page, key) for page in browser for key in browser[page] if browser[page][key] != plain[page][key]
    ] == []
    assert len({kind for page in plain.values() for kind in page["found"]}) == 8
    for file in files:
        markdown = plain[f"{url}/{file.relative_to(root)}"]["markdown"]
        project.write(f"markdown/{file.relative_to(root)}.md", markdown)
        assert not re.search(r"Report a Bug|Show Source|\[Prev\]|\[¶\]", markdown), file
        code = turbohtml.parse(file.read_text()).select(f"{CONTENT[name]} pre")
        words = " ".join(markdown.replace(">", "").split())
        assert all(" ".join(block.text.replace(">", "").split()) in words for block in code), file


def test_the_search_of_mkdocs_material_which_runs_in_a_worker(project, serve_folder, tmp_path_factory):
    home = tmp_path_factory.mktemp("mkdocs")
    (home / "docs").mkdir()
    (home / "mkdocs.yml").write_text(
        "site_name: Tea\ntheme: {name: material, font: false, features: [search.share]}"
    )
    for number in range(300):
        kind = "oolong" if number % 100 == 7 else "sencha"
        (home / f"docs/{number or 'index'}.md").write_text(
            f"# Tea {number}\n\n" + f"Brew {kind} with care. " * 200
        )
    subprocess.run([PYTHON, "-m", "mkdocs", "build", "--quiet"], cwd=home, check=True)
    script = f"""
    async function main() {{
      await g.nav.navigateToUrl("{serve_folder(home / "site")}/?q=oolong");
      const {{ stable }} = await g.dom.waitForDomStable();
      return [stable, (await g.dom.extractAll(".md-search-result h1")).sort(), await g.dom.extractMarkdown()];
    }}"""
    stable, found, markdown = project.run("search.js", script)
    assert (stable, found) == (True, ["Tea 107", "Tea 207", "Tea 7"])
    assert markdown.startswith("# Tea 0\n\nBrew sencha")
