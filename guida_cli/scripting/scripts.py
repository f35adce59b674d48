"""Loading a script from its file."""

from pathlib import Path

from guida_cli.scripting.errors import SetupError, Source
from guida_cli.scripting.runner import Script


def load(root: Path, name: str) -> Script:
    """Reads and checks a script once, so that an edit cannot change a pool in mid-run."""
    return load_source(Source.of(root, name), name)


def load_source(source: Source, name: str) -> Script:
    suffix = source.path.suffix.lower()
    if suffix not in (".py", ".js"):
        raise SetupError(f"the script {name} is neither a .js nor a .py file")
    try:
        code = source.path.read_bytes()
    except FileNotFoundError:
        raise SetupError(f"the script {name} does not exist in {source.root}") from None
    except OSError as error:
        raise SetupError(f"cannot read the script {name}: {error.strerror}") from None
    if suffix == ".py":
        from guida_cli.scripting.python.runner import PythonScript

        return PythonScript(source, code)
    from guida_cli.scripting.javascript.runner import JavaScript

    return JavaScript(source, code)
