"""`G` for scripts with a plain `def main`. The stub beside this file tells editors that its calls need no await."""

from guida_cli.scripting.api.root import G

__all__ = ["G"]
