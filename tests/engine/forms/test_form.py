"""A pool's `form`, from `guida inspect` to each row's verdict."""

import json

import pytest


def row(number, amount="1", vendor="Acme"):
    return {"number": number, "amount": amount, "vendor": vendor}


def outcomes(project):
    return {one["number"]: one for one in project.json("outcomes", "q")}


def test_what_inspect_proposes_enters_the_rows(project, office):
    office.set_up(project, form={})
    project.pools({"queue": "q", "browser": {"login": "login.js"}})
    project.write(
        "rows.csv", 'Invoice No,amount,Due,paid,Clerk\nA-1,"1,250.50",3 Feb 2027,yes,Ada\nA-2,,,,\n'
    )
    found = project.json("inspect", office.new, "--pool", "q", "--file", "rows.csv")
    assert [(one["label"], one["kind"], one["options"], one["limits"]) for one in found["fields"][1:4]] == [
        ("Invoice number", "text", [], {"maxlength": "8"}),
        ("Amount", "number", [], {"min": "0"}),
        ("Vendor", "select", ["Acme", "Zeta"], {}),
    ]
    assert found["unmatchedColumns"] == ["Clerk"]
    project.pools({"queue": "q", "browser": {"login": "login.js"}, "form": found["form"]})
    project.guida("enqueue", "q", "--file", "rows.csv")
    tried = project.guida("workers", "run-one", "q", "--dry-run")
    assert "the filled form is in .guida/dry-runs/q.png" in tried.stderr
    assert ((project.root / ".guida/dry-runs/q.png").read_bytes()[1:4], office.saved) == (b"PNG", [])
    project.drain()
    assert office.saved == [
        {"number": "A-1", "amount": "1250.5", "due": "2027-02-03", "paid": "on"},
        {"number": "A-2"},
    ]


def test_inspect_names_a_group_of_ticks_by_the_label_of_the_box_around_it(project, office):
    page = office.page(
        """<form><label for=who>For whom?</label><div><ul id=who><p><a href=#>Everyone</a> <a href=#>No one</a></p>
        <li><label><input type=checkbox name=p value=1>Ada</label>
        <li><label><input type=checkbox name=p value=2>Bo</label>
        </ul></div><fieldset><legend>Size</legend><label><input type=radio name=s value=s>Small</label>
        <label><input type=radio name=s value=l>Large</label></fieldset><button>Save</button></form>"""
    )
    assert [(one["label"], one["options"]) for one in project.json("inspect", page)["fields"]] == [
        ("For whom?", ["Ada", "Bo"]),
        ("Size", ["Small", "Large"]),
    ]


def test_a_row_that_the_form_would_change_or_refuses_is_not_saved_and_says_why(project, office):
    office.set_up(project, concurrency=3)
    good = [row(f"ok-{number}") for number in range(6)]
    bad = [
        row("too-long-1"),
        row("vendor", vendor="Acne"),
        row("minus", "-1"),
        row("13", "13"),
        {"number": "short"},
    ]
    project.enqueue([*bad, *good])
    project.drain(code=1)
    assert sorted(one["number"] for one in office.saved) == [one["number"] for one in good]
    found = outcomes(project)
    assert [found.pop(one["number"])["reference"] for one in good] == [f"R-{one['number']}" for one in good]
    assert {number: f"{one['status']}: {one['message']}" for number, one in found.items()} == {
        "too-long-1": "failed: number (label=Invoice number): it was given 'too-long-1', but it shows 'too-long'",
        "vendor": "failed: vendor (label=Vendor): it has no option 'Acne'. It has 'Acme', 'Zeta', '--'",
        "minus": "rejected: Amount: Value must be greater than or equal to 0.",
        "13": "rejected: Amount: Unlucky",
        "short": 'failed: the row has no column "amount"; choose from number',
    }


def test_rows_whose_fate_the_page_leaves_open_are_unknown_and_soon_hold_the_pool(project, office):
    def answer(request, saved):
        if saved["number"] == "expired":
            return office.sessions.clear()
        pages = {
            "broken": ("<p class=invalid-feedback>Sorry", 500),
            "other": ("<p class=flash-ok>Stored", 200),
        }
        return request.answer(*pages[saved["number"]]) or True

    office.set_up(project, form={"timeout": "2s"})
    office.after_saving = answer
    project.enqueue([row(number) for number in ("expired", "broken", "other", "later")])
    assert "3 rows in a row are unknown" in json.dumps(project.drain(code=1))
    found = outcomes(project)
    assert [one["status"] for one in found.values()] == ["unknown"] * 3 + ["waiting"]
    assert "the page asked for a sign-in" in found["expired"]["message"]
    assert "the server answered 500" in found["broken"]["message"]
    assert "It says 'Stored' in .flash-ok" in found["other"]["message"]
    assert len(office.saved) == 3


def test_a_form_that_opens_on_a_click_and_saves_by_script(project, office):
    def save(request):
        office.saved += [request.body.decode()] * (request.body != b"taken")
        request.answer("", {b"taken": 409, b"broken": 500}.get(request.body, 200))

    script = """const say = (kind, text) => document.body.insertAdjacentHTML("beforeend", `<p class=${kind}>${text}`);
    const save = async () => {
      say("bad", "Checking");
      const { ok } = await fetch("/save", { method: "POST", body: number.value });
      document.querySelector(".bad").remove();
      say(ok ? "good" : "bad", ok ? "Saved" : "Not saved");
    }"""
    office.route(save, "/save")
    office.page(
        f"""<p class=good>Saved earlier</p><button onclick=box.showModal()>New</button><script>{script}</script>
        <dialog id=box><input id=number><button onclick="confirm('Sure?') && save()">Save</button></dialog>""",
        path="/a%2Fb/new",
    )
    form = {"url": office.url + "/{vendor}/new", "open": "text=New", "fields": {"number": "#number"}}
    form |= {"submit": "text=Save", "saved": ".good", "rejected": ".bad", "dialog": "accept"}
    project.pools({"queue": "q", "form": form})
    project.enqueue([row(number, vendor="a/b") for number in ("fine", "taken", "broken")])
    project.drain(code=1)
    assert [one["status"] for one in outcomes(project).values()] == ["done", "rejected", "unknown"]
    assert office.saved == ["fine", "broken"]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"fields": {"a": "role=["}}, "is not a valid role"),
        ({"url": "erp/{id}"}, "erp/1"),
        ({"fields": {"a": {"selector": "#a", "format": "soon"}}}, "is not a date format"),
    ],
)
def test_check_finds_a_malformed_form(project, office, change, complaint):
    office.set_up(project, form=change)
    assert complaint in json.dumps(project.json("check", code=2))


def test_a_report_is_not_written_as_a_workbook(project, office):
    office.set_up(project)
    assert "guida outcomes q -o out.xlsx" in project.guida("report", "q", "-o", "out.xlsx", code=2).stderr
    assert not (project.root / "out.xlsx").exists()


def test_fields_on_other_tabs_and_in_folded_sections_are_listed_and_set(project, office):
    page = office.page(
        """<html class=with-toolbar><form method=post action=/keep>
        <a role=tab href=#one>One</a> <a role=tab href=#two>Two</a>
        <div id=one><label>Name <input name=name></label></div>
        <div id=two hidden><label><input type=checkbox name=tags[0] value=a>Red</label>
        <label><input type=checkbox name=tags[1] value=b>Blue</label></div>
        <details><summary>More</summary><label>Note <input name=note></label></details><button>Save</button></form>
        <script>for (const tab of document.links) tab.onclick = () => {
          for (const panel of [one, two]) panel.hidden = `#${panel.id}` != tab.hash;
          return false;
        }</script>"""
    )
    office.route(
        lambda request: office.saved.append(request.body) or request.answer("<p class=ok>Kept"), "/keep"
    )
    project.write("rows.csv", "note,tags,name\nhello,Blue,Ada\n")
    form = project.json("inspect", page, "--file", "rows.csv")["form"]
    project.pools({"queue": "q", "form": form | {"fields": dict(reversed(form["fields"].items()))}})
    project.guida("enqueue", "q", "--file", "rows.csv")
    project.drain()
    assert office.saved == [b"name=Ada&tags%5B1%5D=b&note=hello"]


@pytest.mark.parametrize(("is_declared", "status"), [(False, "unknown"), (True, "failed")])
def test_an_uploader_that_posts_while_the_form_is_filled(project, office, is_declared, status):
    page = office.page(
        """<form method=post action=/keep><label>Scan <input type=file id=scan></label><input id=code maxlength=2>
        <button>Save</button></form><script>scan.onchange = async () => {
          const [file] = scan.files;
          scan.remove();
          await fetch("/upload", { method: "POST", body: file });
          code.insertAdjacentHTML("afterend", `<input name=scan value=${file.name}>`);
        }</script>"""
    )
    office.route(lambda request: request.answer(""), "/upload")
    office.route(
        lambda request: office.saved.append(request.body) or request.answer("<p class=ok>Kept"), "/keep"
    )
    project.write("a.txt", "scan")
    form = {"url": page, "fields": {"scan": "label=Scan", "number": "#code"}, "submit": "text=Save"}
    project.pools({"queue": "q", "form": form | {"savesOnlyOnSubmit": is_declared}})
    project.enqueue([{"scan": "a.txt", "number": number} for number in ("ok", "long")])
    project.drain(code=1)
    assert [one["status"] for one in outcomes(project).values()] == ["done", status]
    assert office.saved == [b"scan=a.txt"]
