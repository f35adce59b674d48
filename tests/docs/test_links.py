"""What the docs point to is there."""

import re

from tests.harness import REPOSITORY

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_link_leads_to_a_page_and_a_heading():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_each_file_that_the_architecture_names_exists():
    named = re.findall(r"`([\w/]+\.(?:py|js)|[\w/]+/)`", (REPOSITORY / "docs/architecture.md").read_text())
    paths = [*REPOSITORY.glob("guida_cli/**/*"), *REPOSITORY.glob("tests/**/"), *REPOSITORY.glob("*/")]
    assert len(named) > 50
    assert [name for name in named if not any(path.match(name.rstrip("/")) for path in paths)] == []
