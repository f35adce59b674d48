import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.formats.records import RecordSource

PATH = {"records": "orders.order"}
TWO = [{"id": "01067"}, {"id": "NO"}]


@pytest.mark.parametrize(
    ("name", "content", "values"),
    [
        ("a.json", '{"n": [1], "orders": {"x": {}, "order": [{"id": "01067"}, {"id": "NO"}], "y": 2}}', TWO),
        ("a.json", '{"orders": [{"order": {"id": "01067"}}, {"order": [{"id": "NO"}]}]}', TWO),
        ("a.jsonl", '{"orders": {"order": [{"id": "01067"}]}}\n{"orders": {"order": [{"id": "NO"}]}}', TWO),
        ("a.yaml", "x: &x NO\norders:\n  order:\n  - id: 01067\n  - id: *x\nz: [1]", TWO),
        ("a.xml", '<orders><n>2</n><order><id> 01067 </id></order><order id="NO"/></orders>', TWO),
        (
            "a.txt",
            '<r xmlns="u:x"><orders><order id="01067"/></orders><orders><order id="NO"/></orders></r>',
            TWO,
        ),
        ("a.xml", '<orders><order id="01067"/><old><order id="x"/></old></orders>', TWO[:1]),
        ("a.yaml", "orders: {order: {id: 01067}}", TWO[:1]),
        ("a.xml", "<orders><count>0</count></orders>", []),
        ("a.json", '{"orders": {"order": null}}', []),
        ("a.json", '{"orders": []}', []),
        ("a.yaml", "orders:\n  order:", []),
    ],
)
def test_the_path_leads_to_the_records(files, name, content, values):
    assert files.values(name, content, **PATH) == values


def test_an_element_becomes_plain_data(files):
    xml = """<?xml version="1.0" encoding="ISO-8859-2"?>
        <orders xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><order id="1">
          <id>Łódź</id><price currency="EUR">1e5</price><tag>a</tag><tag><![CDATA[<b>]]></tag>
          <note/><gone xsi:nil="true"/><text>a <b>bold</b> word</text>
        </order></orders>"""
    assert files.values("a.xml", xml.encode("iso-8859-2"), **PATH) == [
        {
            "@id": "1",
            "id": "Łódź",
            "price": {"currency": "EUR", "#text": "1e5"},
            "tag": ["a", "<b>"],
            "note": "",
            "gone": None,
            "text": {"b": "bold", "#text": "a bold word"},
        }
    ]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.json", '{"orders": {"Order": []}}', "no 'order' in 'orders'. Did you mean 'Order'?"),
        ("a.json", '{"error": "denied"}', "no 'orders' in the top level. It has 'error'."),
        ("a.json", '{"orders": {"order": 5}}', "is one value"),
        ("a.json", '{"orders": {"order": {"item": [1]}}}', "Write 'orders.order.item'"),
        ("a.json", '{"orders": {"order": [{}]', "stops short"),
        ("a.yaml", "orders: {ordre: []}", "Did you mean 'ordre'?"),
        ("a.xml", "<orders><ordre/></orders>", "Did you mean 'ordre'?"),
        ("a.xml", "<orders><item/><item/></orders>", "It has 'item'."),
        ("a.xml", "<orders><item><id>1</id></item></orders>", "It has 'item'."),
        ("a.xml", "<orders><order>a & b</order></orders>", "line 1"),
        ("a.xml", '<!DOCTYPE orders [<!ENTITY a "b">]><orders/>', "entities"),
        ("a.xml", "<orders>" + "<order>" * 500, "nested deeper"),
        ("a.csv", "a,b\nx,y\n", "a records path is for JSON, YAML or XML"),
    ],
)
def test_a_path_that_leads_nowhere_is_no_empty_list(files, name, content, words):
    assert words in files.refusal(name, content, **PATH)


def test_without_a_path_the_refusal_asks_for_one(files):
    assert "records = 'orders.NAME'" in files.refusal("a.xml", "<orders><order/></orders>", in_config=True)
    assert "records =" in files.refusal("a.json", '{"orders": [{}]}', in_config=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps({"orders": {"order": [{"id": "x" * 50}] * 10_000}})),
        ("a.yaml", "orders:\n  order:\n" + f"  - id: {'x' * 50}\n" * 10_000),
        ("a.xml", "<orders>" + f"<order><id>{'x' * 50}</id></order>" * 10_000 + "</orders>"),
    ],
    ids=["json", "yaml", "xml"],
)
def test_the_list_is_streamed_and_may_be_larger_than_one_record_may(files, monkeypatch, name, content):
    monkeypatch.setattr(jsontext, "MAX_BYTES", 200_000)
    with RecordSource(files.save(name, content), **PATH) as source:
        next(iter(source))
        assert source.position < source.size / 2
        assert sum(1 for _ in source) == 9_999


PIECES = {
    "a.json": ['{"orders":', '{"order":', "[", "]", "}", "{", ",", ":", "1", '"x"', "null", "{}"],
    "a.yaml": ["orders:", " order:", "\n", " - ", "[", "]", "{", "}", "&a ", "*a ", "x", "? ", "---\n", ": "],
    "a.xml": [
        "<orders>",
        "</orders>",
        "<order>",
        "</order>",
        "<x/>",
        "y",
        "&",
        "<?xml version='1.0' encoding='x'?>",
    ],
}


@settings(max_examples=500)
@given(st.data(), st.sampled_from(list(PIECES)), st.booleans())
def test_any_document_is_read_or_refused_by_name(files, data, name, whole):
    content = "".join(data.draw(st.lists(st.sampled_from(PIECES[name]), max_size=8)))
    try:
        with RecordSource(files.save(name, content), **PATH) as source:
            jsontext.payload(source.whole() if whole else [record.value for record in source])
    except UsageError as error:
        assert name in str(error)
