"""What keeps the code easy to follow, checked on the code itself."""

import inspect

from guida_cli.scripting import catalog


def test_every_call_of_g_declares_what_it_does():
    undeclared = [
        path + name
        for path, kind in catalog.namespaces()
        for name, member in vars(kind).items()
        if inspect.isfunction(member) and not name.startswith("_") and "traits" not in vars(member)
    ]
    assert not undeclared, "put @does(...) on each of these"
