"""Writing the outcome sheet of a queue or a dispatcher, as `guida outcomes` does."""

from functools import partial

from guida_cli.console.view import Ask, Control, Question, Step
from guida_cli.errors import UsageError
from guida_cli.formats.export import WRITE_FORMATS
from guida_cli.operations.forms import outcomes
from guida_cli.operations.results import results
from guida_cli.operations.workspace import Workspace


def control(workspace: Workspace, name: str) -> Control:
    question = f"Write what became of each row of {name} to which file?"
    return Control("o", "Outcomes", Ask(question, partial(_confirm, workspace, name), "outcome.xlsx"))


def _confirm(workspace: Workspace, name: str, file: str) -> Step:
    path = workspace.root / file
    if (format := path.suffix[1:].lower()) not in WRITE_FORMATS:
        raise UsageError(f"end the file's name with one of .{', .'.join(WRITE_FORMATS)}")

    def write() -> str:
        with outcomes.sheet_of(workspace, name) as sheet:
            results.to_file(path, lambda out: sheet.write(out, format))
            return f"Wrote {file}: {sheet.summary}."

    return Question(f"Replace {file}?", write) if path.exists() else write()
