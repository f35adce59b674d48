"""Setting fields, and reading them back. tests/real has the same on real libraries' widgets."""

import pytest

from guida_cli import masking
from guida_cli.pages.errors import PageError, ValueNotTaken

pytestmark = pytest.mark.asyncio(loop_scope="module")

SENT = """() => {
  const sent = new FormData(document.forms[0]);
  const valuesOf = (name) => sent.getAll(name).map((one) => one.name ?? one).join();
  return Object.fromEntries([...sent.keys()].map((name) => [name, valuesOf(name)]));
}"""
COMBOBOX = """<div><input role=combobox aria-controls=list aria-label=Vendor id=box>
<input type=hidden name=vendor></div>
<ul role=listbox id=list hidden></ul><script>
const all = ["Acme Ltd", "Acme", "Zeta", "Twin", "Twin"];
let picked = "", timer;
box.onmousedown = box.oninput = () => { clearTimeout(timer); timer = setTimeout(() => {
  list.hidden = false;
  list.innerHTML = all.filter((one) => one.includes(box.value))
    .map((one) => `<li role=option>${one}`).join("") || "None";
}, 30) };
list.onclick = ({ target }) => {
  document.forms[0].vendor.value = box.value = picked = target.textContent;
  list.hidden = true;
};
box.onblur = () => { box.value = picked; list.hidden = true }</script>"""
NAMED = """<h1>Sign in</h1><label for=a>Invoice number *</label><input id=a><label>Due date: <input id=b></label>
<span id=l>Order date</span><input id=c aria-labelledby=l><input id=d aria-label=Number>
<table><tr><td>Old style<td><input id=e><tr><td>Size<td><label><input type=radio name=s id=f>Small</label>
<label><input type=radio name=s id=g>Large</label></table><label>Kind <select id=h><option>Date</select></label>
<button id=i>Save</button><input type=submit value="Save all" id=j><a href=# id=k><img alt=Save></a>
<div role=button id=m aria-label=Close>x</div><button role=tab id=n>Save</button>"""


@pytest.mark.parametrize("render", ["browser", "http"])
async def test_labels_and_roles_find_the_same_in_each_render_mode(pool, site, render):
    [g] = pool(render=render)
    await g.nav.navigate_to_url(site.page(NAMED))
    expected = {
        "label=invoice NUMBER": "a",
        "label=Number": "d",
        'label="number"': "",
        "label=date": "bc",
        'label="Due date"': "b",
        "label=Old style": "e",
        "label=Size": "fg",
        "label=Large": "g",
        "label=Kind": "h",
        'role=button[name="save"]': "i",
        "role=button[name*=Save]": "ij",
        "role=link[name=Save]": "k",
        "role=button[name='Close']": "m",
        "role=button": "ijm",
        "role=textbox[name=Due date]": "b",
    }
    found = {selector: "".join(await g.dom.extract_all(selector, attribute="id")) for selector in expected}
    assert found == expected
    with pytest.raises(PageError, match="is not a valid role, such as"):
        await g.dom.extract_all("role=button[pressed]")


@pytest.mark.parametrize(
    ("page", "selector"),
    [
        ("<h1>Sign In</h1><input type=submit value='Sign In' id=it>", "text=Sign in"),
        ("<a href=#>Book</a><a href=#>OK then</a><button id=it>OK</button>", "text=OK"),
        ("<button>Delete</button><div role=dialog><button id=it>Delete</button></div>", "text=Delete"),
        ("<button hidden>a</button><button disabled>b</button><button id=it>c</button>", "button"),
    ],
)
async def test_a_click_takes_the_best_match(g, site, page, selector):
    await g.nav.navigate_to_url(site.page(f"<body onclick='document.title = event.target.id'>{page}"))
    await g.dom.click(selector)
    assert await g.dom.extract_content("title") == "it"


@pytest.mark.parametrize(
    ("attributes", "value", "complaint"),
    [
        ("maxlength=5", "PO-2027", "it was given 'PO-2027', but it shows 'PO-20'"),
        ("onblur='value = Math.min(value, 100)'", "125.5", "but it shows '100'"),
        ("oninput='value = value.replace(/\\D/g, ``)'", "12.50", "but it shows '1250'"),
        ("onblur='setTimeout(() => value = ``, 100)'", "x", "but it is empty"),
        ("type=number", "1,250", "could be 1.25 or 1250"),
        ("type=number", "ask Ada", "but it is empty"),
        ("type=date", "03/02/2027", "could be 2027-02-03 or 2027-03-02"),
        ("type=date", "2027-02-03 14:00", "takes only a date"),
        ("placeholder=mm/dd/yyyy", "13/02/2027", "not a whole date with the month first"),
        ("type=range max=10", "11", "but it shows '10'"),
        ("type=password maxlength=3", "hunter2", "did not keep the secret"),
    ],
)
async def test_a_value_that_does_not_stay_or_could_mean_two_things_throws(
    g, site, attributes, value, complaint
):
    await g.nav.navigate_to_url(site.page(f"<input {attributes}>"))
    with pytest.raises(ValueNotTaken, match=f"^'input': .*{complaint}"):
        await g.dom.fill("input", value)


async def test_a_part_of_a_secret_is_not_shown(g, site):
    masking.add("a-key-for-fields")
    await g.nav.navigate_to_url(site.page("<input maxlength=9>"))
    with pytest.raises(ValueNotTaken, match=r"did not keep the secret that it was given$"):
        await g.dom.fill("input", "a-key-for-fields")


async def test_unverified_text_keeps_the_focus_and_keys_can_be_typed(g, site):
    await g.nav.navigate_to_url(site.page("<input maxlength=4 onkeydown='title += event.key'>"))
    await g.dom.fill("input", "kettle", verify=False)
    assert await g.dom.extract_value(":focus") == "kett"
    await g.dom.fill("input", "")
    await g.dom.type("input", "ab")
    assert await g.dom.extract_all("input", attribute="title") == ["Deleteab"]


async def test_each_kind_of_control_is_set_as_it_needs_also_in_a_frame_of_another_site(g, site, tmp_path):
    form = f"""<form><input name=kept value=old><input name=amount type=number step=any><input name=day type=date>
    <input name=us placeholder=MM/DD/YYYY><input name=moment type=datetime-local><textarea name=note></textarea>
    <input name=keyed onkeyup="this.seen = value" onblur="value = this.seen ?? ''">
    <input type=checkbox name=paid id=paid hidden><label for=paid>Paid</label><input type=checkbox name=off checked>
    <p>Size <label><input type=radio name=size value=s>Small</label>
    <label><input type=radio name=size value=l>Large</label>
    <fieldset><legend>Days</legend><label><input type=checkbox name=days value=1 checked>Mon</label>
    <label><input type=checkbox name=days value=2>Tue</label>
    <label><input type=checkbox name=days value=3>Wed</label></fieldset>
    <select name=tags multiple><option>a, b<option>c<option>d</select><input type=file name=scan>{COMBOBOX}
    <my-input></my-input><div contenteditable>old</div></form>
    <script>document.querySelector("my-input").attachShadow({{mode: "open"}}).innerHTML = "<input>"</script>"""
    inner = site.page(form)
    (tmp_path / "scan.pdf").write_text("scan")
    fields = {
        "[name=kept]": " ",
        "[name=amount]": "1.250,50",
        "[name=day]": "3 Feb 2027",
        "[name=us]": "2027-02-03",
    }
    fields |= {"[name=moment]": "2027-02-03T14:30:00", "textarea": "a\nb", "[name=keyed]": "2027-02-03"}
    fields |= {"label=Paid": "Yes", "[name=off]": False, "label=Size": "Large", "label=Days": "Tue; Wed"}
    fields |= {"select": "a, b;d", "[type=file]": "scan.pdf", "label=Vendor": "Acme"}
    fields |= {"my-input": 12.5, "[contenteditable]": "new"}
    outer = site.page(f"<iframe src={inner.replace('127.0.0.1', 'localhost')} width=900 height=600></iframe>")
    for url, frame in [(outer, "iframe"), (inner, None)]:
        await g.nav.navigate_to_url(url)
        await g.dom.fill_form(fields, frame=frame)
        assert [await g.dom.extract_value(one, frame=frame) for one in list(fields)[-2:]] == ["12.5", "new"]
    assert await g.dom.evaluate(SENT) == {
        "kept": "old",
        "amount": "1250.5",
        "day": "2027-02-03",
        "us": "02/03/2027",
        "moment": "2027-02-03T14:30",
        "note": "a\nb",
        "keyed": "2027-02-03",
        "paid": "on",
        "size": "l",
        "days": "2,3",
        "tags": "a, b,d",
        "scan": "scan.pdf",
        "vendor": "Acme",
    }


async def test_a_field_that_a_later_one_overwrites_is_set_again_or_else_throws(g, site):
    overwrite = "setTimeout(() => {}.value = 'default', 50)".format
    await g.nav.navigate_to_url(site.page(f'<input id=a><input id=b onchange="{overwrite("a")}">'))
    await g.dom.fill_form({"#a": "one", "#b": "two"})
    assert await g.dom.extract_value("#a") == "one"
    await g.nav.navigate_to_url(
        site.page(f'<input id=a onchange="{overwrite("b")}"><input id=b onchange="{overwrite("a")}">')
    )
    with pytest.raises(ValueNotTaken, match="but it shows 'default'"):
        await g.dom.fill_form({"#a": "one", "#b": "two"})


@pytest.mark.parametrize(
    ("field", "shown"), [("name=due_date", "2027-02-03"), ("placeholder=mm/dd/yyyy", "02/03/2027")]
)
async def test_a_cell_s_date_needs_an_order_and_a_script_s_is_the_field_s(g, site, field, shown):
    await g.nav.navigate_to_url(site.page(f"<input {field}>"))
    with pytest.raises(ValueNotTaken, match="could be 2027-02-03 or 2027-03-02"):
        await g.dom.fill_form({"input": "03/02/2027"})
    await g.dom.fill_form({"input": "03/02/2027"}, date_order="dmy")
    assert await g.dom.extract_value("input") == shown
    await g.dom.fill("input", "03/02/2027")
    assert await g.dom.extract_value("input") == "03/02/2027"


async def test_an_option_in_doubt_or_missing_is_refused_and_a_late_one_is_awaited(g, site):
    late = "setTimeout(() => s.add(new Option('Late', 'l')), 300)"
    await g.nav.navigate_to_url(
        site.page(
            f'<form><select id=s onchange="{late}"><option value=3>2<option value=4>3</select>{COMBOBOX}</form>'
        )
    )
    with pytest.raises(
        ValueNotTaken, match="'3' is the label of one option, and the value of the one that shows '2'"
    ):
        await g.dom.select("#s", "3")
    assert await g.dom.select("#s", {"label": "3"}, verify=False) == ["4"]
    assert await g.dom.select("#s", "Late") == ["l"]
    with pytest.raises(ValueNotTaken, match=r"no option 'Lame'\. It has 'Late'"):
        await g.dom.select("#s", "Lame", timeout=0)
    with pytest.raises(ValueNotTaken, match=r"no option 'Zeda'\. It has 'Zeta'"):
        await g.dom.fill_form({"#box": "Zeda"}, timeout=0)
    with pytest.raises(ValueNotTaken, match="2 options show 'Twin'"):
        await g.dom.select("#box", "Twin")


async def test_a_list_that_could_not_be_fetched_does_not_say_that_the_option_is_missing(g, site):
    search = site.page("", status=403)
    await g.nav.navigate_to_url(site.page(f"<form oninput=\"fetch('{search}')\">{COMBOBOX}</form>"))
    with pytest.raises(PageError, match="request for its options was answered with 403") as raised:
        await g.dom.select("#box", "Other")
    assert not isinstance(raised.value, ValueNotTaken)


async def test_a_select_may_open_another_page(g, site):
    await g.nav.navigate_to_url(
        site.page(
            f"<select onchange='location = value'><option><option value={site.page('<h1>next')}>Go</select>"
        )
    )
    await g.dom.select("select", "Go")
    assert await g.title() == "next"


@pytest.mark.parametrize(
    ("page", "selector", "complaint"),
    [
        ("<label>Due date <input></label><label>Order date <input></label>", "label=Date", "fits 2 fields"),
        ("<input id=a hidden><input id=b>", "#a", "it is not visible"),
        ("<label>Due date <input></label>", "label=Deu", 'nothing matches it. The page has "Due date"'),
        ("<input readonly>", "input", "it is read-only"),
        ("<div role=slider tabindex=0>5</div>", "div", "does not know how to set this kind of control"),
        ("<input id=a onfocus=b.focus()><input id=b>", "#a", "would not take the focus"),
        ("<input type=checkbox>", "input", "'maybe' is neither a yes nor a no"),
    ],
)
async def test_no_value_goes_into_another_field_or_is_taken_on_trust(g, site, page, selector, complaint):
    await g.nav.navigate_to_url(site.page(page))
    with pytest.raises(PageError, match=complaint):
        await g.dom.fill_form({selector: "maybe"}, timeout=50)
    assert "maybe" not in await g.dom.evaluate(
        "[...document.querySelectorAll('input')].map((one) => one.value)"
    )
