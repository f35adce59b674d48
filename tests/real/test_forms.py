"""A messy workbook goes into two real admin sites with only a login script, and real widgets are filled."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import urllib.request
from collections import Counter
from contextlib import closing
from datetime import date, timedelta

import pytest
from openpyxl import Workbook, load_workbook

from tests.harness import until
from tests.real.conftest import APPS, REAL
from tests.real.php_sites import PASSWORD, WordPress

FORMS = REAL / "forms"
ROWS = int(os.environ.get("FORM_ROWS", "200"))
# The vendor that shows 3 is not the one whose id is 3.
VENDORS = ["Acme", "Acme Ltd", "Müller & Söhne", "3", *(f"Vendor {number}" for number in range(60))]
HEADER = ["Invoice number", "Vendor", "Terms", "Amount", "Due", "Paid", "Note", "Scan"]
LOGIN = """
await g.nav.navigateToUrl("URL");
await g.dom.fill("label=Username", "clerk");
await g.dom.fill("label=Password", g.secret("ADMIN_PASSWORD"));
await g.dom.press("label=Password", "Enter");
"""
# By a row's number modulo 20: the column, its bad value, and what becomes of the row.
FLAWS = {
    3: ("Amount", 12500.5, "rejected"),
    7: ("Vendor", "Acme Limited", "failed"),
    9: ("Due", "03/02/2027", "failed"),
    13: ("Paid", "partly", "failed"),
    15: ("Scan", "scans/lost.txt", "failed"),
    18: ("Due", None, "rejected"),
}


class Admin:
    def __init__(self, home, url, login, form, sign_out):
        self.home, self.login, self.form, self.sign_out = home, url + login, url + form, sign_out
        for vendor in VENDORS:
            self.sql("INSERT INTO invoices_vendor (name) VALUES (?)", vendor)

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.home / "shop.sqlite3", timeout=30)) as db, db:
            return db.execute(statement, values).fetchall()

    def invoices(self):
        rows = self.sql(
            "SELECT number, name, terms, amount, due, paid, note, scan "
            "FROM invoices_invoice JOIN invoices_vendor v ON v.id = vendor_id"
        )
        assert max(Counter(row[0] for row in rows).values(), default=1) == 1, "a row is in twice"
        return {
            number: [
                vendor,
                terms[-2:],
                amount,
                due,
                bool(paid),
                (note or "").replace("\r", ""),
                self._scan(scan),
            ]
            for number, vendor, terms, amount, due, paid, note, scan in rows
        }

    def _scan(self, name):
        return (self.home / "media" / name).read_text() if name else ""


@pytest.fixture(params=["django", "appbuilder"])
def admin(request, django, serve, tmp_path_factory):
    if request.param == "django":
        url, home = django(SESSION_SECONDS="3600")
        paths = "/admin/", "/admin/invoices/invoice/add/"
        site = Admin(home, url, *paths, lambda: site.sql("DELETE FROM django_session"))
        return site
    home = tmp_path_factory.mktemp("appbuilder")
    url = serve(FORMS / "bin/python", APPS / "appbuilder_app.py", "PORT", folder=home)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return Admin(
        home, url, "/login/", "/invoiceview/add", lambda: direct.open(f"{url}/sign-everyone-out").close()
    )


def invoice(n):
    """A row as someone might have typed it, and what the database should then hold."""
    number, vendor = f"{n:05}", VENDORS[n % 7 if n % 7 < 3 else 4 + n % 60]
    due, amount, is_paid = date(2027, 1, 13) + timedelta(n % 15 + 31 * (n % 2)), n * 7 + 0.25, n % 3 == 0
    note = ["", f'=HYPERLINK("x") <b>{n}</b>', "two\nlines, 茶"][n % 3]
    cells = {
        "Invoice number": number,
        "Vendor": [vendor, f" {vendor.upper()} "][n % 11 == 0],
        "Terms": [None, "Net 60"][n % 2],
        "Amount": [amount, str(amount)][n % 2],
        "Due": [due, due.isoformat(), due.strftime("%d %b %Y"), due.strftime("%d.%m.%Y")][n % 4],
        "Paid": [[False, None, "no"], [True, "x", "Yes"]][is_paid][n // 3 % 3],
        "Note": note,
        "Scan": f"scans/{number}.txt" if n % 4 == 0 else None,
    }
    scan = f"scan of {number}" if n % 4 == 0 else ""
    return cells, [vendor, ["30", "60"][n % 2], amount, due.isoformat(), is_paid, note, scan]


def write_workbook(project):
    book = Workbook()
    for row in (["Invoices to enter"], [], HEADER):
        book.active.append(row)
    for n in range(ROWS):
        cells, stored = invoice(n)
        if stored[-1]:
            project.write(cells["Scan"], stored[-1])
        if flaw := FLAWS.get(n % 20):
            cells[flaw[0]] = flaw[1]
        book.active.append(list(cells.values()))
        book.active.cell(book.active.max_row, HEADER.index("Note") + 1).data_type = "s"
    book.save(project.root / "rows.xlsx")


def test_a_messy_workbook_goes_in_once_and_its_outcomes_agree_with_the_database(project, admin):
    write_workbook(project)
    project.write("login.js", LOGIN.replace("URL", admin.login))
    project.env["ADMIN_PASSWORD"] = "correct horse"
    pool = {
        "queue": "q",
        "concurrency": 2,
        "browser": {"login": "login.js", "signedOut": "input[type=password]"},
    }
    project.pools(pool)
    found = project.json("inspect", admin.form, "--pool", "q", "--file", "rows.xlsx")
    assert list(found["form"]["fields"]) == HEADER
    project.pools(pool | {"form": found["form"]})
    project.guida("enqueue", "q", "--file", "rows.xlsx", "--key", "Invoice number")

    worker = project.start("workers", "start")
    for share, upset in [(0.15, admin.sign_out), (0.4, lambda: os.killpg(worker.pid, signal.SIGKILL))]:
        for done in range(int(ROWS * share)):
            until(lambda done=done: project.counts().done > done, worker.output())
        upset()
    worker.wait()
    project.drain(code=1)

    project.guida("outcomes", "q", "-o", "outcome.xlsx")
    book = load_workbook(project.root / "outcome.xlsx")
    header, *rows = book.active.iter_rows()
    names = [cell.value for cell in header]
    assert names == [*HEADER, "status", "message", "attempts", "finishedAt"]
    statuses = [row[names.index("status")].value for row in rows]
    print(Counter(statuses))
    unknown = {f"{n:05}" for n, status in enumerate(statuses) if status == "unknown"}
    assert (len(rows), len(unknown) <= 4) == (ROWS, True)
    for n, status in enumerate(statuses):
        foreseen = FLAWS[n % 20][2] if n % 20 in FLAWS else "done"
        assert status in ("unknown", foreseen), rows[n][names.index("message")].value
    stored, expected = admin.invoices(), {f"{n:05}": invoice(n)[1] for n in range(ROWS)}
    assert {key: value for key, value in stored.items() if key not in unknown} == {
        f"{n:05}": expected[f"{n:05}"] for n, status in enumerate(statuses) if status == "done"
    }

    for n, row in enumerate(rows):
        if flaw := FLAWS.get(n % 20):
            row[names.index(flaw[0])].value = invoice(n)[0][flaw[0]]
    book.save(project.root / "outcome.xlsx")
    mended = project.json("enqueue", "q", "--file", "outcome.xlsx", "--key", "Invoice number", "--mend")
    assert (mended["added"], mended["mended"]) == (0, statuses.count("failed") + statuses.count("rejected"))
    assert project.drain(code=None)["done"] == mended["mended"]
    assert admin.invoices() == {key: row for key, row in expected.items() if key not in unknown - set(stored)}


def test_libreoffice_shows_the_outcome_sheet_s_text_as_text(project):
    texts = ["007", "=1+1", "+49 30 123", "2027-02-03", "1e5", "TRUE", "@x"]
    project.pool("a.py", "def main(g):\n    g.queue.reject('=2+2')\n")
    project.enqueue([{"text": text} for text in texts])
    project.drain(code=None)
    project.guida("outcomes", "q", "-o", "outcome.xlsx")
    profile = f"-env:UserInstallation=file://{project.root}/profile"
    command = ["soffice", profile, "--headless", "--convert-to", "csv", "outcome.xlsx"]
    subprocess.run(command, cwd=project.root, check=True, capture_output=True)
    lines = (project.root / "outcome.csv").read_text().splitlines()[1:]
    assert [line.split(",")[:3] for line in lines] == [[text, "rejected", "=2+2"] for text in texts]


# A label, the cell, and then the name and the value that the library itself holds.
WIDGETS = [
    ("Ant text", "Héllo 茶", "antText", "Héllo 茶"),
    ("Ant amount", "1,250.50", "antAmount", 1250.5),
    ("Ant vendor", "Acme", "antVendor", "v1"),
    ("Ant long list", "Vendor 150", "antLong", "v153"),
    ("Ant colours", "Red; Green", "antTags", ["R", "G"]),
    ("Ant date", "2027-02-03", "antDate", "2027-02-03"),
    ("Ant British date", "2027-02-03", "antBritish", "2027-02-03"),
    ("Ant paid", "yes", "antPaid", True),
    ("Ant switch", "TRUE", "antSwitch", True),
    ("Ant colour", "Green", "antRadio", "G"),
    ("MUI note", "two\nlines", "muiNote", "two\nlines"),
    ("MUI colour", "Blue", "muiSelect", "B"),
    ("MUI vendor", "Vendor 15", "muiVendor", "v18"),
    ("MUI tags", "Red, Blue", "muiTags", ["R", "B"]),
    ("MUI date", "3.2.2027", "muiDate", "2027-02-03"),
    ("MUI moment", "2027-02-03T14:30:00", "muiMoment", "2027-02-03 14:30"),
    ("MUI switch", "x", "muiSwitch", True),
    ("MUI size", "Large", "muiSize", "L"),
    ("React vendor", "Müller & Söhne", "reactVendor", "v2"),
    ("React search", "Vendor 199", "reactSearch", "v202"),
    ("React colours", "Red;Green", "reactTags", ["R", "G"]),
    ("Select2 vendor", "Vendor 7", "listed", "v10"),
    ("Select2 search", "Vendor 120", "fetched", "v123"),
    ("Select2 template", "Acme", "drawn", "v1"),
    ("Select2 template tags", "Acme; Vendor 5", "drawnTags", ["v1", "v8"]),
    ("Select2 colours", "Red;Green", "several", ["Red", "Green"]),
    ("Flatpickr date", "2025-11-03", "picked", "2025-11-03"),
    ("Flatpickr in words", "2028-03-01", "worded", "2028-03-01"),
    ("Flatpickr typed", "2027-02-03", "typed", "2027-02-03"),
    ("Flatpickr with time", "2027-02-03 14:30", "timed", "2027-02-03 14:30"),
    ("Phone", "5551234567", "phone", "5551234567"),
    ("Price in euros", "1250.5", "euros", "1250.5"),
    ("TinyMCE letter", "Dear <b>Ada</b>,\nthanks", "tiny", "Dear <b>Ada</b>,\n\nthanks"),
    ("Quill letter", "one\ntwo", "quill", "one\ntwo"),
]
NOT_TAKEN = [
    ("Ant text", "thirteen long", "but it shows 'thirteen lon'"),
    ("Ant amount", "12500.50", "but it shows '10000.00'"),
    ("Ant amount", "12.345", "but it shows '12.35'"),
    ("Ant vendor", "Acm", "no option 'Acm'. The nearest are 'Acme'"),
    ("Ant British date", "03/02/2027", "could be 2027-02-03 or 2027-03-02"),
    ("MUI vendor", "Nobody", "no option 'Nobody'"),
    ("MUI colour", "Red; Blue", "but it shows 'Blue'"),
    ("MUI date", "2027-02-03 14:30", "no place for the whole time of day"),
    ("React search", "Vendor 999", "no option 'Vendor 999'"),
    ("Select2 search", "Vendor 999", "no option 'Vendor 999'"),
    ("Select2 template", "Vendor 13", "it was given 'Vendor 13', but"),
    ("Flatpickr date", "2019-12-31", "its calendar does not go to that month"),
    ("Phone", "555123456789", "but it shows '(555) 123-4567'"),
]


def test_real_widgets_take_every_value_and_pass_for_none_that_they_change(
    project, serve_folder, tmp_path_factory
):
    root = shutil.copytree(APPS / "widgets", tmp_path_factory.mktemp("site") / "site")
    (root / "vendors.json").write_text("{}")
    bundle = [FORMS / "node_modules/.bin/esbuild", "app.jsx", "--bundle", "--jsx=automatic", "--minify"]
    environment = os.environ | {"NODE_PATH": str(FORMS / "node_modules")}
    subprocess.run([*bundle, "--outfile=app.js"], cwd=root, env=environment, check=True)
    row = {label: cell for label, cell, *_ in WIDGETS}
    project.write("rows.json", json.dumps([row]))
    form = project.json("inspect", serve_folder(root, packages=FORMS), "--file", "rows.json")["form"]
    project.pools(
        {"queue": "q", "timeout": "10m", "form": form | {"saved": "output", "read": {"held": "output"}}}
    )
    project.enqueue([row, *(dict.fromkeys(row, "") | {label: cell} for label, cell, _ in NOT_TAKEN)])
    project.drain(code=1)
    done, *failed = project.json("outcomes", "q")
    assert done["status"] == "done", done["message"]
    assert json.loads(done["held"]) == {name: held for *_, name, held in WIDGETS}
    for outcome, (*_, complaint) in zip(failed, NOT_TAKEN, strict=True):
        assert (outcome["status"], complaint in outcome["message"]) == ("failed", True), outcome["message"]


def test_wordpress_takes_users_with_the_form_that_inspect_proposes(project, serve, tmp_path_factory):
    """Its page has password fields of its own, standing notices, and three ways to refuse."""
    site = WordPress(serve, tmp_path_factory.mktemp("wordpress"))
    project.write("login.js", LOGIN.replace("URL", f"{site.url}wp-login.php").replace("clerk", "admin"))
    project.env["ADMIN_PASSWORD"] = PASSWORD
    rows = [
        "ada,ada@tea.test,Müller,no,Editor",
        "admin,b@tea.test,,no,Author",
        "cy,no address,,no,",
        "di,,,no,",
    ]
    project.write("rows.csv", "\n".join(["Username,Email,Last name,Send user notification,Role", *rows]))
    page = f"{site.url}wp-admin/user-new.php"
    form = project.json("inspect", page, "--login", "login.js", "--file", "rows.csv")["form"]
    browser = {"login": "login.js", "signedOut": "input[type=password]"}
    project.pools({"queue": "q", "browser": browser, "form": form})
    project.guida("enqueue", "q", "--file", "rows.csv", "--key", "Username")
    project.drain(code=1)
    outcomes = project.json("outcomes", "q")
    assert [row["status"] for row in outcomes] == ["done", *["rejected"] * 3]
    assert "already registered" in outcomes[1]["message"]
    assert [user.split("\t")[1] for user in site.state()["users"]] == ["admin", "ada"]
