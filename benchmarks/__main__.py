"""Runs the named benchmarks, or all of them, and prints their figures as Markdown."""

import importlib
import pkgutil
import sys
from argparse import ArgumentParser, Namespace
from itertools import takewhile
from types import ModuleType

from benchmarks import report, suites
from benchmarks.measure import BenchmarkError
from guida_cli.errors import GuidaError

NAMES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


def main(arguments: list[str]) -> None:
    names = list(takewhile(lambda word: not word.startswith("-"), arguments))
    options = arguments[len(names) :]
    parser = ArgumentParser(
        prog="python -m benchmarks",
        usage="%(prog)s [NAME...] [options]",
        description=__doc__,
        epilog=f"The benchmarks: {', '.join(NAMES)}. NAME --help lists the options of one.",
    )
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"there is no benchmark named {unknown[0]}. Choose from: {', '.join(NAMES)}")
    if not names:
        parser.parse_args(options)

    # Every option is parsed up front, so that a typo does not wait for minutes of measuring.
    runs = {name: _prepare(name, options) for name in names or NAMES}
    report.print_machine()
    for name, (suite, parsed) in runs.items():
        report.print_heading(name)
        suite.run(parsed)


def _prepare(name: str, options: list[str]) -> tuple[ModuleType, Namespace]:
    suite = importlib.import_module(f"{suites.__name__}.{name}")
    parser = ArgumentParser(prog=f"python -m benchmarks {name}", description=suite.__doc__)
    suite.add_options(parser)
    return suite, parser.parse_args(options)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (BenchmarkError, GuidaError) as error:
        sys.exit(f"error: {error}")
