"""Answers are bounded, and lose nothing without saying so."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Raw

from guida_cli.mcp import replies
from guida_cli.store.results.results import Result

BIG = 9007199254740993


async def test_big_integers_keep_their_digits(project, connect):
    project.pool("a.js", "function main() { g.store.put('out', g.input.n, g.input); g.queue.commit(); }")
    async with connect() as call:
        await call("enqueue", queue="q", items=[{"n": 1, "id": BIG}, f'{{"n": 2, "id": {-(BIG**2)}}}'])
        await call.drain()
        page = await call("list_results", collection="out")
        assert [result["data"]["id"] for result in page["items"]] == [BIG, -(BIG**2)]
        assert f'"id":{BIG}' in page["exactJson"]


async def test_paging_gives_everything_once_whatever_the_sizes(project, connect):
    project.pool("a.py", "")
    items = [{"n": n, "text": '"é' * size} for n, size in enumerate([1, 3000, 3000, 1, 60_000, *[1] * 40])]
    project.enqueue(items)
    async with connect() as call:
        listed = await call.every("list_items", queue="q", limit=7)
        assert [item["data"] for item in listed if item is not listed[4]] == items[:4] + items[5:]
        [cut] = (await call("list_items", queue="q", offset=4))["cut"]
        assert cut.startswith("items[0].data: the first")

        text, offset = "", 0
        while offset is not None:
            excerpt = await call("read_item_data", id=listed[4]["id"], offset=offset)
            text, offset = text + excerpt["text"], excerpt["nextOffset"]
        assert json.loads(text) == items[4]


async def test_odd_text_and_long_logs_come_through(project, connect):
    script = r"""
        def main(g):
            for n in range(600):
                g.log(n, "x" * 100)
            g.store.put("out", "odd", ["\ud800", "\0", "\x1b[2J"])
            g.store.put("out", "wide", {str(n): n for n in range(20_000)})
    """
    project.run("a.py", script)
    async with connect() as call:
        [odd] = await call.every("search_results", collection="out", text="ODD")
        assert odd["data"] == ["\\ud800", "\0", "\x1b[2J"]
        assert (await call("get_result", collection="out", key="wide"))["data"].startswith('{"0":0,')
        assert (await call("read_result_data", collection="out", key="wide"))["nextOffset"]
        [task] = await call.every("list_tasks")
        assert (await call("get_task", id=task["id"]))["cut"] == ["log: the first 200 of 600 entries"]
        assert len(await call.every("read_task_log", id=task["id"], limit=200)) == 600


texts = st.builds(lambda piece, times: piece * times, st.text(max_size=3), st.sampled_from([1, 500, 20_000]))


@settings(max_examples=50)
@given(st.lists(st.tuples(texts, texts), max_size=8), st.integers(1, 5))
def test_a_page_fits_gets_on_and_is_whole_unless_it_says_so(pairs, limit):
    found = [Result(key, Raw(json.dumps([data])), "", "", "", None) for key, data in pairs]
    reply = replies.success(replies.Page.of(found, limit, 10))
    page, shown = reply.structured_content, len(reply.structured_content["items"])
    assert len(reply.content[0].text) <= replies.MAX_CHARACTERS
    assert min(len(found), 1) <= shown <= limit
    assert page["nextOffset"] == (10 + shown if shown < len(found) else None)
    whole = [(item["key"], item["data"]) for item in page["items"]] == [(k, [d]) for k, d in pairs[:shown]]
    assert whole != ("cut" in page)
