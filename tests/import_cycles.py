"""Fails if more than three modules import each other in a circle. Imports under TYPE_CHECKING count."""

import sys

import grimp

MOST_MODULES = 3


def cycles(package: str) -> set[frozenset[str]]:
    """The sets of modules in which each can reach every other."""
    graph = grimp.build_graph(package, cache_dir=None)
    found = (graph.find_upstream_modules(m) & graph.find_downstream_modules(m) | {m} for m in graph.modules)
    return {frozenset(modules) for modules in found if len(modules) > 1}


if __name__ == "__main__":
    too_large = [sorted(cycle) for cycle in cycles("guida_cli") if len(cycle) > MOST_MODULES]
    for cycle in too_large:
        print(f"These {len(cycle)} modules import each other in a circle:", *cycle, sep="\n  ")
    sys.exit(bool(too_large))
