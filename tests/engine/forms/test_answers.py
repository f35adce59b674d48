"""A form with no `saved` and no `rejected`, on the ways in which applications answer."""

from urllib.parse import parse_qsl

import pytest

FORM = """<p class=alert-success>All systems are running</p><p class=text-danger>Fields with * are required</p>
%s<form method=post action=/add><p><label>Title <input name=title value="%s"></label>%s</p>
<p><label>Password <input type=password></label><label>Again <input type=password></label></p>
<button>Create</button></form>"""
BADGES = "<table><thead><tr><th>State<tbody><tr><td class=text-success>Saved<td class=danger>Overdue</table>"

# The row's title: where the server sends the browser, if anywhere, the page that it gets, and the row's status.
ANSWERS = {
    "green banner": ("/list", f"<div class='alert alert-success'>Gut so</div>{BADGES}", "done"),
    "cannot print": ("/list", "<div id=flash_notice>Issue cannot print was created.</div>", "done"),
    "record's page": ("/tickets/7", "<h1>record's page</h1>", "done"),
    "banner over form": (None, FORM % ("<p class=ok-message>Thanks</p>", "", ""), "done"),
    "under field": (None, FORM % ("", "under field", "<span class=fieldError>Taken</span>"), "rejected"),
    "warning": (None, FORM % ("<div id=warning>Too short <a class=close>close</a></div>", "warning", ""), "rejected"),
    "sent back": ("/add", FORM % ("<ul class=messages><li class=error>No funds</ul>", "", ""), "rejected"),
    "list of others": ("/list", BADGES, "unknown"),
    "error elsewhere": ("/list", "<p class=error>No mail was sent about error elsewhere</p>", "unknown"),
    "green denial": (None, FORM % ("<p class=success>Nothing was saved</p>", "", ""), "unknown"),
    "preview": ("/drafts/7", "<h1>preview</h1><button>Confirm</button>", "unknown"),
    "blank form": (None, FORM % ("", "", ""), "unknown"),
}  # fmt: skip


def enter(project, office, titles, **form):
    next_page = []

    def answer(request):
        if request.command == "GET":
            return request.answer(next_page.pop() if next_page else FORM % ("", "", ""))
        place, page, _ = ANSWERS[dict(parse_qsl(request.body.decode()))["title"]]
        if not place:
            return request.answer(page)
        next_page.append(page)
        return request.answer("", 303, headers={"Location": place})

    for path in ("/add", "/list", "/tickets/7", "/drafts/7"):
        office.route(answer, path)
    form = {"url": f"{office.url}/add", "fields": {"title": "label=Title"}, "submit": "text=Create"} | form
    project.pools({"queue": "q", "browser": {"signedOut": "input[type=password]"}, "form": form})
    project.enqueue([{"title": title} for title in titles])
    project.drain(code=1)
    rows = project.json("outcomes", "q")
    assert [row["status"] for row in rows] == [ANSWERS[title][-1] for title in titles]
    return [row["message"] for row in rows]


def test_clear_signs_make_a_row_done_or_rejected(project, office):
    titles = [title for title, (*_, status) in ANSWERS.items() if status != "unknown"]
    assert enter(project, office, titles)[-3:] == ["Title: Taken", "Too short", "No funds"]


@pytest.mark.long
def test_unclear_signs_leave_it_unknown(project, office):
    # Three unknown rows in a row would hold the pool.
    titles = [
        "list of others",
        "error elsewhere",
        "green banner",
        "green denial",
        "preview",
        "warning",
        "blank form",
    ]
    assert "It says 'No mail was sent about error elsewhere' in .error" in enter(project, office, titles)[1]


def test_a_form_that_empties_itself_and_then_complains_is_not_taken_for_rejected(project, office):
    script = """const save = async () => {
      await fetch("/save", { method: "POST", body: title.value });
      note.textContent = title.value == "silent" ? "Required" : "Taken";
      if (title.value == "silent") title.value = "";
    }"""
    office.route(lambda request: request.answer(""), "/save")
    page = office.page(
        f"""<form><p><label>Title <input id=title></label><span id=note class=error></span></p>
        <button type=button onclick=save()>Save</button></form><script>{script}</script>"""
    )
    form = {"url": page, "fields": {"title": "#title"}, "submit": "text=Save", "timeout": 2}
    project.pools({"queue": "q", "form": form})
    project.enqueue([{"title": "silent"}, {"title": "double"}])
    project.drain(code=1)
    assert [row["status"] for row in project.json("outcomes", "q")] == ["unknown", "rejected"]
