import re
import shlex

from guida_cli.demo.shop import serve_shop
from tests.harness import REPOSITORY


def test_the_tutorial_works_as_it_is_written(project):
    text = (REPOSITORY / "docs/tutorial.md").read_text()
    with serve_shop() as url:
        blocks = re.findall(r"```(\w+)\n(.*?)```", text.replace("http://127.0.0.1:8765", url), re.DOTALL)
        for language, block in blocks[1:]:
            if language != "sh":
                project.write({"js": "product.js", "json": "queues.json"}[language], block)
            for line in block.splitlines() if language == "sh" else ():
                meets_the_broken_page = line.startswith("guida crawl")
                done = project.guida(*shlex.split(line)[1:], code=int(meets_the_broken_page))
    assert len(list((project.root / "pages").rglob("*.md"))) == 27
    assert len(project.results("shop")) == 23
    assert project.results("products")[f"{url}/product/storm-lantern"] == {
        "name": "Storm Lantern",
        "dollars": 42.5,
    }
    assert done.stdout == "0 new, 0 changed, 0 gone, 23 unchanged\n"
