"""Docsify, Swagger UI and Datasette."""

import csv
import json
import sqlite3
from contextlib import closing

from tests.real.conftest import PYTHON

DOCSIFY = """<!doctype html><link rel=stylesheet href=/npm/docsify/dist/themes/core.min.css><div id=app></div>
<script>$docsify = { name: "Tea", loadSidebar: true }</script><script src=/npm/docsify/dist/docsify.min.js></script>"""
SWAGGER = """<!doctype html><link rel=stylesheet href=/npm/swagger-ui-dist/swagger-ui.css><div id=ui></div>
<script src=/npm/swagger-ui-dist/swagger-ui-bundle.js></script>
<script>SwaggerUIBundle({ url: "/api.json", dom_id: "#ui" })</script>"""
CRAWL = """
async function main() {
  await g.nav.navigateToUrl(g.input.url);
  await g.dom.waitForDomStable();
  g.store.put("out", g.input.url.split("#")[1], await g.dom.extractMarkdown());
  for (const url of await g.dom.extractLinks(".sidebar-nav")) g.queue.enqueue("q", { url }, { key: url });
  g.queue.commit();
}
"""


def test_a_docsify_site_is_crawled_by_its_routes_back_into_its_markdown(
    project, serve_folder, tmp_path_factory
):
    root = tmp_path_factory.mktemp("docsify")
    pages = {
        f"tea{n}": f"# Tea {n}\n\nBrew for **{n}** minutes.\n\n- hot\n- wet\n\n```sh\nbrew {n}\n```"
        for n in range(12)
    }
    for name, text in pages.items():
        (root / f"{name}.md").write_text(text)
    (root / "_sidebar.md").write_text("".join(f"- [{name}]({name})\n" for name in pages))
    (root / "index.html").write_text(DOCSIFY)
    project.pool("crawl.js", CRAWL, concurrency=2, maxRetries=0)
    project.enqueue([{"url": f"{serve_folder(root)}/#/tea0"}])
    project.drain()
    assert project.results() == {f"/{name}": text for name, text in pages.items()}


def test_an_operation_is_tried_out_in_swagger_ui(project, serve_folder, tmp_path_factory):
    root = tmp_path_factory.mktemp("swagger")
    parameters = [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}]
    operation = {"get": {"parameters": parameters, "responses": {"200": {"description": "Found"}}}}
    paths = {f"/{kind}-{{id}}.json": operation for kind in ("tea", "cup", "pot")}
    (root / "api.json").write_text(
        json.dumps({"openapi": "3.0.3", "info": {"title": "Tea", "version": "1"}, "paths": paths})
    )
    (root / "cup-7.json").write_text('{"holds": 250}')
    (root / "index.html").write_text(SWAGGER)
    script = f"""
    async def main(g):
        await g.nav.navigate_to_url("{serve_folder(root)}")
        await g.dom.wait_for_dom_stable()
        listed = await g.dom.extract_all(".opblock-summary-path")
        await g.dom.click("text=/cup-")
        await g.dom.click("text=Try it out")
        await g.dom.fill("input[placeholder=id]", "7")
        await g.dom.click('button:has-text("Execute")')
        stable = (await g.dom.wait_for_dom_stable()).stable
        return [listed, stable, await g.dom.extract_content(".live-responses-table pre code")]
    """
    assert project.run("try.py", script) == [[*paths], True, '{\n  "holds": 250\n}']


def test_datasette_is_paged_through_queried_and_downloaded(project, serve, tmp_path_factory):
    file, rows = (
        tmp_path_factory.mktemp("data") / "shop.db",
        [(str(n), f"tea <{n}> & co") for n in range(1, 351)],
    )
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("CREATE TABLE teas (id INTEGER PRIMARY KEY, name TEXT)")
        db.executemany("INSERT INTO teas VALUES (?, ?)", rows)
    url = serve(PYTHON, "-m", "datasette", file, "--port", "PORT")
    script = f"""
    async function main() {{
      await g.nav.navigateToUrl("{url}/shop/teas");
      await g.dom.check("input[name=_stream]");
      await g.dom.check("input[name=_dl]");
      const saved = await g.dom.download("text=Export CSV", "teas.csv");
      const rows = [];
      for (let more = true; more; ) {{
        rows.push(...(await g.dom.extractAll("table.rows-and-columns tbody tr")));
        if ((more = await g.dom.extractContent('a:has-text("Next page")'))) await g.dom.click("text=Next page");
      }}
      await g.nav.navigateToUrl("{url}/shop");
      await g.dom.waitForDomStable();
      await g.dom.click(".CodeMirror");
      await g.dom.press(".CodeMirror textarea", "Control+a");
      await g.dom.fill(".CodeMirror textarea", "select count(*) from teas");
      await g.dom.click("text=Run SQL");
      return [saved.contentType, rows, await g.dom.extractContent("table.rows-and-columns td")];
    }}"""
    assert project.run("read.js", script) == [
        "text/csv; charset=utf-8",
        ["\t".join(row) for row in rows],
        "350",
    ]
    with (project.root / "teas.csv").open(newline="") as saved:
        assert list(map(tuple, csv.reader(saved))) == [("id", "name"), *rows]
