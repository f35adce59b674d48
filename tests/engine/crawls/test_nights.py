"""Seeded nights, in which any share of a site really changes, or shows something else with status 200."""

import random
import re

import pytest

from tests.harness import both_stores_long

WORDS = re.findall(r"\w+", "amber birch cedar delta ember fjord grove heath inlet jetty knoll larch marsh")
MENU = '<nav><a href="/">Home</a> <a href="/a/">A</a> <a href="/b/">B</a></nav>'
FORM = '<form method="post"><input name="user"><input type="password"><button>Go</button></form>'
NOT_FOUND = f"<title>Oops</title>{MENU}<main><h1>Oops</h1><p>We have looked for PATH everywhere.</p></main>"
STAND_INS = {
    "blank": "",
    "empty frame": f"<title>Tea</title>{MENU}<main></main>",
    "maintenance": "<title>Maintenance</title><h1>We will be back soon</h1><p>Request RANDOM for PATH.</p>",
    "maintenance in the frame": f"<title>Tea</title>{MENU}<main><p>The site is down for maintenance.</p></main>",
    "challenge": "<title>Just a moment...</title><p>Checking your browser. Ray RANDOM</p>",
    "sign-in": f"<title>Tea</title>{MENU}<main><h1>Members</h1>{FORM}</main>",
    "redirect": (302, "", {"Location": "/maintenance.html"}),
}
FIELDS = [{"match": "/*/p*", "fields": {"name": "h1", "text": "main p"}}]


class World:
    """A site of two sections, and every text that each of its pages has had."""

    def __init__(self, site, seed):
        self.site, self.chance = site, random.Random(seed)
        self.is_soft = self.chance.random() < 0.5
        self.texts, self.versions, self.stand_ins, self._made = {}, {}, {}, 0
        site.pages = {"/robots.txt": 404, "/maintenance.html": STAND_INS["maintenance"]}
        site.otherwise = self._answer
        for _ in range(self.chance.randint(8, 20)):
            self._add()

    def change(self):
        for path in self._share_of(self.texts):
            self._write(path)
        for path in self.chance.sample(sorted(self.texts), self.chance.randint(0, 1)):
            del self.texts[path]
            self._add()

    def fail(self, known):
        kinds = self.chance.sample(sorted(STAND_INS), self.chance.choice([1, 1, 3]))
        paths = self._share_of(["/", "/a/", "/b/", *self.texts])
        shown = {path: self.chance.choice(kinds) for path in paths}
        # One form on a page that was never seen otherwise cannot be told from a manual's example.
        self.stand_ins = {path: kind for path, kind in shown.items() if kind != "sign-in" or path in known}

    def _share_of(self, paths):
        number = self.chance.choice([1, 2, len(paths) // 3, 2 * len(paths) // 3, len(paths)])
        return self.chance.sample(sorted(paths), number)

    def _add(self):
        self._made += 1
        self._write(f"/{self.chance.choice('ab')}/p{self._made}")

    def _write(self, path):
        self.texts[path] = f"Text {' '.join(self.chance.choices(WORDS, k=self.chance.randint(6, 60)))} end"
        self.versions.setdefault(path, set()).add(self.texts[path])

    def _answer(self, path):
        if path in self.stand_ins:
            shown = STAND_INS[self.stand_ins[path]]
            is_html = isinstance(shown, str)
            return (
                shown.replace("PATH", path).replace("RANDOM", random.randbytes(8).hex()) if is_html else shown
            )
        if path in self.texts:
            return f"<title>{path}</title>{MENU}<main><h1>Page {path}</h1><p>{self.texts[path]}</p></main>"
        if path in ("/", "/a/", "/b/"):
            # Links to deleted pages stay, as they do.
            links = "".join(f'<li><a href="{one}">{one}</a>' for one in self.versions if one[:3] == path)
            return f"<title>{path}</title>{MENU}<main><h1>List {path}</h1><ul>{links}</ul></main>"
        return NOT_FOUND.replace("PATH", path) if self.is_soft else 404


def text_in(value):
    found = re.search("Text .* end", str(value))
    return found and found[0]


def play(crawl, site, seed, nights):
    world, project = World(site, seed), crawl.project
    has_fields = seed % 2
    crawl.declare(extract=FIELDS if has_fields else [])
    told, lists = {}, {"/", "/a/", "/b/"}
    for night in range(nights):
        world.stand_ins = {}
        if night:
            world.change()
        if 0 < night < nights - 1 and world.chance.random() < 0.7:
            world.fail({*told, *lists})
        report = crawl.run("-o", "out.jsonl" if has_fields else "out/", code=None)
        story = seed, night, world.stand_ins, report

        records = crawl.records()
        stored = {path: text_in(data) for path, data in records.items() if path not in lists}
        assert all(text in world.versions.get(path, ()) for path, text in stored.items()), story
        assert has_fields or all(f"List {path}" in records[path]["markdown"] for path in lists), story
        assert told.keys() & world.texts.keys() <= stored.keys(), story
        files = project.root.glob("out.jsonl" if has_fields else "out/**/*.md")
        exported = re.findall("Text .*? end", "".join(file.read_text() for file in files))
        assert sorted(exported) == sorted(stored.values()), story

        # Whoever follows the reported changes ends up with the records.
        if not report["withheld"]:
            new, changed, gone = ([path for path in kind if path not in lists] for kind in crawl.changes())
            assert all(told[path] != stored[path] for path in changed) and not told.keys() & new, story
            told = {path: told[path] for path in told if path not in gone} | {
                one: stored[one] for one in new + changed
            }
        assert told == stored, story
        if not world.stand_ins:
            assert (stored, report["withheld"], report["doubted"]) == (world.texts, None, []), story


@pytest.mark.parametrize("seed", [0, 1])
def test_no_night_makes_the_records_worse(crawl, site, seed):
    play(crawl, site, seed, 6)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2, 42))
def test_many_nights(crawl, site, seed):
    play(crawl, site, seed, 10)


@pytest.mark.long
@both_stores_long
def test_nights_on_each_database(crawl, site):
    play(crawl, site, 50, 8)
