"""JavaScript scripts: each execution has a Node process to itself, whose `g` calls the one in Python."""

import re
import subprocess
from typing import Any

from guida_cli.errors import GuidaError
from guida_cli.formats.jsontext import dumps, loads
from guida_cli.scripting import node
from guida_cli.scripting.conversation import Conversation, failure_of, kinds_of_call
from guida_cli.scripting.errors import Failure, HostDied, SetupError, Source
from guida_cli.scripting.hosts import Ended, Host, OnEnd
from guida_cli.scripting.node_pool import NodePool
from guida_cli.scripting.scope import Scope

_MODULE_SYNTAX = re.compile("import statement|'export'|import.meta")


class JavaScript:
    def __init__(self, source: Source, code: bytes) -> None:
        self.source = source
        try:
            self._setup = {"path": str(source.path), "code": code.decode("utf-8-sig")}
        except UnicodeDecodeError as error:
            line = code.count(b"\n", 0, error.start) + 1
            raise SetupError(f"{source.name}:{line}: not UTF-8 text; save the script as UTF-8") from None
        self._check()
        self.nodes = NodePool(lambda: node.Node(source.root, {**self._setup, "calls": kinds_of_call()}))
        self.hosts: set[Host] = set()

    def new_host(self) -> Host:
        return NodeHost(self)

    def _check(self) -> None:
        checked = subprocess.run(
            node.command("check"), input=dumps(self._setup).encode(), capture_output=True
        )
        if checked.returncode:
            raise SetupError(f"Node failed on {self.source.name}: {checked.stderr.decode(errors='replace')}")
        if checked.stdout:
            problem = failure_of(loads(checked.stdout), self.source).message
            hint = "; a script loads files with require() or await import()"
            raise SetupError(problem + (hint if _MODULE_SYNTAX.search(problem) else ""))


class NodeHost:
    _scope: Scope
    _on_end: OnEnd
    _conversation: Conversation

    def __init__(self, script: JavaScript) -> None:
        script.hosts.add(self)
        self._script = script
        self._node: node.Node | None = None

    @property
    def starting(self) -> bool:
        return self._node is None or self._node.starting

    def run(self, scope: Scope, on_end: OnEnd) -> None:
        self._scope, self._on_end = scope, on_end
        self._script.nodes.borrow(self)

    def abandon(self) -> None:
        self._script.nodes.withdraw(self)
        if self._node:
            self._node.kill()
            self._let_go()

    def close(self) -> None:
        self.abandon()
        self._script.hosts.discard(self)
        if not self._script.hosts:
            self._script.nodes.close()

    def begin(self, lent: node.Node) -> None:
        if self._scope.closed:
            return self._script.nodes.give_back(lent)
        self._node, lent.listener = lent, self
        self._conversation = Conversation(lent, self._scope, self._script.source)
        return None

    def refuse(self, error: GuidaError) -> None:
        self._on_end(Ended(failure=Failure(str(error), error=error)))

    def receive(self, message: list[Any]) -> None:
        if ended := self._conversation.receive(*message):
            if self._conversation.left_running:
                self.abandon()
            else:
                self._let_go()
            self._on_end(ended)

    def died(self, status: int) -> None:
        self._let_go()
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        self.refuse(HostDied(f"the Node process that ran {self._script.source.name} {how}"))

    def _let_go(self) -> None:
        lent, self._node = self._node, None
        assert lent
        lent.listener = None
        self._conversation.cancel_calls()
        self._script.nodes.give_back(lent, self._conversation.milliseconds)
