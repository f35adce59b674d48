"""Items that share a Node process fail alone, and their neighbours go on where they were."""

import json
from collections import Counter

import psutil
import pytest

from tests.harness import is_alive, until

NEIGHBOURS = range(6)
# Half of the neighbours have charged someone, and all are waiting, when the bad item does its worst.
AMONG_NEIGHBOURS = """
    const has = (name) => g.workspace.getEntry(name);
    async function main() {
      const { data, attempts } = g.worker.getContext().item;
      if (data === "bad") {
        while (!has("begin")) await g.sleep(20);
        MISDEED;
        await g.sleep(9e6);
      }
      const page = (await g.http.get(`URL/page/${data}`)).body;
      if (data % 2) await g.http.post(`URL/charge/${data}`, "");
      g.store.increment("count", "all");
      console.log(`said by ${data}`);
      g.workspace.writeFile(`waiting-${data}`, "");
      while (!has("go")) await new Promise((done) => setTimeout(done, 100));
      g.store.put("out", data, [page, attempts]);
      g.queue.commit();
    }
"""
MISDEEDS = {
    "spins": "for (;;);",
    "spins in promises": "for (;;) await null",
    "spins in a timer": "setTimeout(() => { for (;;); })",
    "blocks": 'require("child_process").execSync("sleep 100")',
    "exhausts memory": "for (const all = []; ; ) all.push(new Array(1e6).fill(0.5))",
    "exits": "process.exit(3)",
    "rejects late": "g.sleep(50).then(() => oops)",
    "throws in a timer": "setTimeout(() => oops, 50)",
}


def tasks_of(project):
    return project.json("tasks", "list", "--limit", 1000)


@pytest.mark.parametrize(
    "misdeed",
    [
        pytest.param(name, marks=[] if name in ("spins", "exits", "rejects late") else pytest.mark.long)
        for name in MISDEEDS
    ],
)
def test_an_item_fails_alone_and_nothing_of_its_neighbours_is_done_twice(project, target, misdeed):
    project.env["NODE_OPTIONS"] = "--max-old-space-size=64"
    script = AMONG_NEIGHBOURS.replace("MISDEED", MISDEEDS[misdeed]).replace("URL", target.url)
    project.pool("a.js", script, concurrency=7, maxRetries=0)
    project.enqueue(["bad", *NEIGHBOURS])
    pool = project.start("workers", "start", "--drain")
    until(lambda: len(list(project.root.glob("waiting-*"))) == 6)
    shared = min(nodes_of(pool), key=lambda node: (node.create_time(), node.pid))
    project.write("begin", "")

    def is_blocked():
        return any(node.children() for node in nodes_of(pool))

    until(lambda: not is_alive(shared) or project.counts().dead or (misdeed == "blocks" and is_blocked()))
    project.write("go", "")
    until(lambda: project.counts().done == 6)
    assert project.results() == {str(n): [f"/page/{n}", 1] for n in NEIGHBOURS}
    assert project.results("count") == {"all": 6}
    assert sorted(path for _, path, _ in target.seen) == sorted(
        [f"/page/{n}" for n in NEIGHBOURS] + [f"/charge/{n}" for n in (1, 3, 5)]
    )
    with project.reading() as tx:
        logs = list(tx.rows("SELECT task_id, text FROM task_logs WHERE text LIKE 'said%'"))
    assert sorted(text for _, text in logs) == [f"said by {n}" for n in NEIGHBOURS]
    assert len({task for task, _ in logs}) == 6


def nodes_of(pool):
    return [child for child in psutil.Process(pool.pid).children() if child.name() != "sh"]


def test_many_workers_wait_in_one_process_and_outlive_its_death(project, target):
    script = f"""
        await g.http.get(`{target.url}/${{g.input}}`);
        while (!g.workspace.getEntry("go")) await g.sleep(200);
        g.queue.commit();
    """
    project.pool("a.js", script, concurrency=40, maxRetries=0)
    project.enqueue(range(40))
    pool = project.start("workers", "start", "--drain")
    until(lambda: len(target.seen) == 40)
    [node] = nodes_of(pool)
    node.kill()
    project.write("go", "")
    assert pool.wait() == 0
    assert len(target.seen) == 40
    assert Counter(task["status"] for task in tasks_of(project)) == {"succeeded": 40}


def test_time_that_a_neighbour_takes_is_not_charged(project):
    script = """
        await new Promise((done) => setTimeout(done, g.input === "bad" ? 700 : 900));
        while (g.input === "bad");
        g.queue.commit();
    """
    project.pool("a.js", script, concurrency=3, maxRetries=0, timeout=1.5)
    project.enqueue(["bad", 1, 2])
    assert project.drain(code=1)["done"] == 2
    assert [(dead["data"], dead["lastError"]) for dead in project.dead()] == [
        ("bad", "the script timed out after 1.5s")
    ]


def test_a_script_that_takes_another_course_after_a_move_starts_over_before_it_can_act(project):
    script = """
        g.store.put("out", g.input, [process.pid, g.worker.getContext().item.attempts]);
        require("fs").appendFileSync("ran", `${g.input}\\n`);
        g.queue.commit();
    """
    project.pool("a.js", script, concurrency=3, maxRetries=0)
    project.enqueue(range(9))
    assert project.drain()["done"] == 9
    assert sorted((project.root / "ran").read_text().split()) == list("012345678")
    assert {attempts for _, attempts in project.results().values()} == {1}
    assert any("starts over" in (task["error"] or "") for task in tasks_of(project))


def test_answers_to_concurrent_calls_are_replayed_in_their_order(project, target):
    script = f"""
        const order = [];
        await Promise.all([30, 10, 20].map(async (ms) => {{
          await g.sleep(ms);
          order.push(ms);
          await g.http.get(`{target.url}/${{g.input}}/${{order}}`);
        }}));
        await g.http.post("{target.url}/status/201", String(g.input));
        g.queue.commit();
    """
    project.pool("a.js", script, concurrency=3, maxRetries=0)
    project.enqueue(range(3))
    assert project.drain()["done"] == 3
    assert len(set(target.seen)) == len(target.seen) == 12


def test_no_state_passes_between_neighbours(project):
    project.write("lib.js", "let mine; exports.keep = (n) => (mine = n); exports.kept = () => mine;")
    ways = {
        "declared": ("var mine = g.input", "mine"),
        "undeclared": ("mine = g.input", "mine"),
        "builtin": ("URL = g.input", "URL"),
        "global": ("globalThis.mine = g.input", "globalThis.mine"),
        "environment": ("process.env.MINE = g.input", "Number(process.env.MINE)"),
        "module": ('require("./lib.js").keep(g.input)', 'require("./lib.js").kept()'),
        "import": ('const lib = (await import("./lib.js")).default; lib.keep(g.input)', "lib.kept()"),
        "prototype": ("const mine = g.input; String.prototype.mine = () => mine", '"".mine()'),
        "method": ("const mine = g.input; Math.random = () => mine", "Math.random()"),
        "copy": (
            'const { value } = Object.getOwnPropertyDescriptor(require("fs"), "writeFileSync");'
            "value(`by-${process.pid}`, String(g.input))",
            "Number(g.workspace.readFile(`by-${process.pid}`).content)",
        ),
        "main": ("main = async () => g.input", "await main()"),
    }
    for name, (keep, kept) in ways.items():
        check = f'g.store.put("out", `{name} ${{g.input}}`, {kept}); g.queue.commit()'
        project.write(f"{name}.js", f"{keep}; await g.sleep(50); {check}")
    project.pools(*({"queue": name, "script": f"{name}.js", "concurrency": 2} for name in ways))
    for name in ways:
        project.enqueue([1, 2], queue=name)
    project.drain()
    assert project.results() == {f"{name} {n}": n for name in ways for n in (1, 2)}


def test_common_helpers_keep_a_script_in_the_shared_process(project):
    script = """
        const path = require("node:path"), { createHash } = require("crypto");
        async function main() {
          const timer = setTimeout(() => oops, 9e6);
          await Promise.race([g.sleep(20), new Promise((done) => setTimeout(done, 9e6))]);
          clearTimeout(timer);
          console.table([crypto.randomUUID(), new Intl.NumberFormat("de").format(1), structuredClone(new Date())]);
          const hash = createHash("md5").update(Buffer.from(path.basename(new URL(process.env.PAGE).pathname)));
          g.store.put("out", g.input, [process.pid, hash.digest("hex")]);
          g.queue.commit();
        }
    """
    project.env["PAGE"] = "http://a.test/x/a"
    project.pool("a.js", script, concurrency=4, maxRetries=0)
    project.enqueue(range(4))
    project.drain()
    [(_, digest)] = {tuple(result) for result in project.results().values()}
    assert digest == "0cc175b9c0f1b6a831c399e269772661"


def test_the_workspaces_modules_stay_loaded_in_a_shared_process_and_serve_one_item_at_a_time(project):
    project.write("lib/settings.json", '{"pause": 20}')
    module = """
        const { pause } = require("./settings.json");
        let inside = 0, served = 0;
        exports.serve = async () => {
          if (inside++) throw new Error("two at once");
          await new Promise((done) => setTimeout(done, pause));
          inside--;
          g.store.put("out", g.input, [process.pid, ++served]);
        };
    """
    project.write("lib/index.js", module)
    project.pool("a.js", 'await require("./lib").serve(); g.queue.commit()', concurrency=3, maxRetries=0)
    project.enqueue(range(9))
    project.drain()
    pids, served = zip(*project.results().values(), strict=True)
    assert len(set(pids)) == 1 and len(served) == 9 and served.count(1) <= 3


def test_a_key_that_a_neighbour_holds_does_not_lock_the_process(project):
    script = """
        const count = g.store.get("out", "count")?.data ?? 0;
        await g.sleep(5);
        g.store.put("out", "count", count + 1);
        g.queue.commit();
    """
    project.pool("a.js", script, concurrency=4, maxRetries=0, timeout=20)
    project.enqueue(range(20))
    project.drain()
    assert project.results() == {"count": 20}


def declare_list(project, kind, script, records, workers):
    """Returns the command that runs the script over the records, as a pool, a batch or a dispatch."""
    if kind == "pool":
        project.pool("a.js", script, concurrency=workers, maxRetries=0, timeout=50)
        project.enqueue(records)
        return "workers", "start", "--drain"
    project.write("a.js", script)
    project.write("list.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    if kind == "batch":
        project.write(
            "schedules.toml",
            f'[tasks.a.batch]\nsource = "list.jsonl"\nconsumer = "a.js"\nworkers = {workers}',
        )
        return "batch", "run", "a"
    pace = f"block = {workers}"
    project.write("schedules.toml", f'[dispatchers.a]\nsource = "list.jsonl"\nchild = "a.js"\n{pace}')
    return "dispatch", "start", "a"


# Each charges with values that only this run of the script knows, and is then in mid-item when its process is lost.
CHARGES = """
    async function main() {
      const { n } = g.input;
      if (n === "bad") {
        while (!g.workspace.getEntry("begin")) await g.sleep(50);
        MISDEED;
      }
      const mark = [Date.now(), new Date(), Math.random(), crypto.randomUUID()].join();
      await new Promise((done) => setTimeout(done, 10));
      await g.http.post(`URL/charge/${n}`, mark);
      g.store.increment("count", "all");
      while (!g.workspace.getEntry("go")) await new Promise((done) => setTimeout(done, 100));
      g.store.put("out", n, mark);
      g.queue.commit();
    }
"""


@pytest.mark.parametrize(
    ("kind", "misdeed"),
    [
        pytest.param(kind, misdeed, marks=[] if misdeed == "spins" else pytest.mark.long)
        for kind in ("pool", "batch", "dispatch")
        for misdeed in ("spins", "exhausts memory", "spins in promises")
    ],
)
def test_those_that_have_had_an_effect_share_a_process_and_outlive_it(project, target, kind, misdeed):
    project.env["NODE_OPTIONS"] = "--max-old-space-size=64"
    script = CHARGES.replace("MISDEED", MISDEEDS[misdeed]).replace("URL", target.url)
    running = project.start(*declare_list(project, kind, script, [{"n": n} for n in ["bad", *range(12)]], 13))
    until(lambda: len(target.seen) == 12)
    nodes = nodes_of(running)
    assert len(nodes) < 12
    project.write("begin", "")
    until(lambda: not all(map(is_alive, nodes)))
    project.write("go", "")
    until(lambda: len(project.results()) == 12)
    assert sorted((f"/charge/{n}", mark) for n, mark in project.results().items()) == sorted(
        (path, body) for _, path, body in target.seen
    )
    assert project.results("count") == {"all": 12}


@pytest.mark.parametrize("kind", ["pool", "batch"])
def test_one_that_could_not_be_replayed_after_its_effect_gets_its_own_process(project, target, kind):
    project.write("lib.js", "let served = 0; exports.next = () => `${process.pid} ${++served}`;")
    script = f"""
        if (g.input.n % 2) await g.http.post("{target.url}/first", "");
        const mine = require("./lib.js").next();
        await g.http.post(`{target.url}/${{g.input.n}}`, mine);
        while (!g.workspace.getEntry("go")) await g.sleep(50);
        g.queue.commit();
    """
    running = project.start(*declare_list(project, kind, script, [{"n": n} for n in range(4)], 4))
    until(lambda: len(target.seen) == 6)
    project.write("go", "")
    assert running.wait() == 0
    assert len({body.split()[0] for _, _, body in target.seen if body}) == 4 and len(target.seen) == 6


def test_a_move_changes_neither_the_time_taken_nor_a_value_that_was_logged(project):
    script = """
        const began = Date.now(), id = require("crypto").randomUUID();
        console.log(id);
        await g.sleep(300);
        require("fs").existsSync("anything");
        g.store.put("out", id, Date.now() - began);
        g.queue.commit();
    """
    project.pool("a.js", script, concurrency=2, maxRetries=0)
    project.enqueue([1, 2])
    said = project.guida("workers", "start", "--drain").stderr
    assert [(id in said, took >= 299) for id, took in project.results().items()] == [(True, True)] * 2


def test_each_item_has_its_own_copy_of_a_package_in_a_shared_process(project):
    project.write("node_modules/notes/package.json", '{"exports": {"require": "./main.js"}}')
    package = """
        const { EventEmitter } = require("events"), fs = require("fs"), { readFileSync } = fs;
        const later = typeof setImmediate === "function" && !process.browser ? setImmediate : null;
        function Notes() { EventEmitter.call(this); }
        require("util").inherits(Notes, EventEmitter);
        Notes.prototype.toString = function () { return this.text; };
        module.exports = Object.assign(new Notes(), { read: () => readFileSync("note.txt", "utf8"), later });
    """
    project.write("node_modules/notes/main.js", package)
    project.write("note.txt", "from the file")
    script = """
        const notes = require("notes");
        notes.text = g.input === 3 ? notes.read() : `mine ${g.input}`;
        await g.sleep(100);
        g.store.put("out", g.input, [`${notes}`, Boolean(notes.later), process.pid]);
        g.queue.commit();
    """
    project.pool("a.js", script, concurrency=4, maxRetries=0)
    project.enqueue(range(4))
    project.drain()
    out = project.results()
    assert [out[n][:2] for n in "0123"] == [
        [text, True] for text in ("mine 0", "mine 1", "mine 2", "from the file")
    ]
    assert out["0"][2] == out["1"][2] == out["2"][2] != out["3"][2]


def test_large_answers_and_a_stack_are_replayed_for_a_record_that_could_not_start_over(project, target):
    script = f"""
        g.store.put("stacks", g.input.n, new Error("noted").stack);
        const order = [];
        await Promise.all([...Array(40).keys()].map(async (k) => {{
          await g.http.get(`{target.url}/${{"x".repeat(5000)}}`);
          order.push(k);
          if ((await g.http.get(`{target.url}/${{k}}`)).body !== `/${{k}}`) throw new Error("mixed up");
        }}));
        g.store.put("before", g.input.n, order);
        require("fs").existsSync("anything");
        g.store.put("out", g.input.n, order);
    """
    project.guida(*declare_list(project, "batch", script, [{"n": 1}, {"n": 2}], 2))
    assert project.results() == project.results("before") and len(project.results()) == 2
    assert len(target.seen) == 160
