"""A virtual table, an endless feed and web components, from their makers' packages."""

import json
import shutil

import pytest

from tests.real.conftest import APPS

ROWS = [{"id": n, "name": f"order {n}"} for n in range(1, 501)]
EVERY_ROW = """
async function rows(frame) {
  const seen = new Map();
  const fields = { id: "[tabulator-field=id]", name: "[tabulator-field=name]" };
  for (let atEnd = false; ; ({ atEnd } = await g.dom.scroll("#orders", { by: 300, frame }))) {
    await g.dom.waitForDomStable();
    for (const row of await g.dom.extractRecords(".tabulator-row", fields, { frame })) seen.set(row.id, row);
    if (atEnd) return [...seen.values()].map(({ id, name }) => ({ id: Number(id), name }));
  }
}
"""


@pytest.fixture
def url(serve_folder, tmp_path_factory):
    root = shutil.copytree(APPS / "site", tmp_path_factory.mktemp("site") / "site")
    (root / "rows.json").write_text(json.dumps(ROWS))
    for page in range(15):
        (root / f"feed-{page}.html").write_text(
            "".join(f"<article>post {20 * page + n}</article>" for n in range(20))
        )
    url = serve_folder(root)
    elsewhere = url.replace("127.0.0.1", "localhost")
    (root / "framed.html").write_text(
        f"<iframe name=orders src={elsewhere}/table.html width=900 height=600></iframe>"
    )
    return url


@pytest.mark.parametrize(("page", "frame"), [("table", None), ("framed", "orders")])
def test_every_row_of_a_virtual_table_and_the_json_behind_it(project, url, page, frame):
    script = f"""{EVERY_ROW}
    async function main() {{
      await g.dom.captureResponses("/rows.json");
      await g.nav.navigateToUrl("{url}/{page}.html");
      const fetched = (await g.dom.waitForResponse("/rows.json")).json();
      return [fetched, await rows({json.dumps(frame)})];
    }}"""
    assert project.run("rows.js", script) == [ROWS, ROWS]


def test_every_post_of_an_endless_feed(project, url):
    script = f"""
    def main(g):
        g.nav.navigate_to_url("{url}/feed.html")
        return [g.dom.scroll_to_end().complete, g.dom.extract_all("article")]
    """
    assert project.run("feed.py", script) == [True, [f"post {n}" for n in range(300)]]


def test_web_components_are_read_and_worked(project, url):
    script = f"""
    async function main() {{
      await g.nav.navigateToUrl("{url}/components.html");
      await g.dom.waitForDomStable();
      const read = [await g.dom.extractContent("sl-card"), await g.dom.extractValue("sl-input")];
      await g.dom.fill("sl-input input", "Ada");
      await g.dom.click("sl-select");
      await g.dom.click("text=Large");
      await g.dom.click('sl-checkbox:has-text("gift")');
      await g.dom.click("text=Order now");
      return [...read, await g.dom.waitForText("output", /who=/)];
    }}"""
    card, value, sent = project.run("order.js", script)
    # The components join their form in the order in which they load.
    assert (card, value, {*sent.split("&")}) == ("Kettle\n$1,250.50", "old", {"who=Ada", "size=l", "gift=on"})
