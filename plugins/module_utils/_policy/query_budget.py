"""Runs JMESPath within a number of steps. A short query can double its data again and again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jmespath
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

_CHARACTERS_A_STEP = 20
_LITERALS_A_STEP = 20


class OverBudgetError(Exception):
    pass


def search_within(steps: int, query: str, rows: Sequence[object]) -> object:
    return _Metered(steps, rows).visit(jmespath.compile(query).parsed, rows)


class _Functions(Functions):
    def __init__(self, pay: Callable[[int], None]) -> None:
        self._pay = pay

    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        match function_name, resolved_args:
            # The one function whose result can be far larger than its arguments.
            case "join", [str(separator), list(parts)]:
                self._pay(len(separator) * len(parts) // _CHARACTERS_A_STEP)
        return super().call_function(function_name, resolved_args)


class _Metered(TreeInterpreter):
    """Each part of the query costs a step, and so does each value in what that part gives."""

    def __init__(self, steps: int, rows: Sequence[object]) -> None:
        super().__init__(jmespath.Options(custom_functions=_Functions(self._pay)))
        self._left = steps
        self._rows = set(map(id, rows))

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        result = super().visit(node, *args, **kwargs)
        if node["type"] == "literal" and isinstance(result, list):
            # A written list, as of ids, does not grow, and looking through it is quick.
            self._pay(1 + len(result) // _LITERALS_A_STEP)
            return result
        level = [result]
        while level:
            below: list[object] = []
            for item in level:
                if isinstance(item, str):
                    self._pay(len(item) // _CHARACTERS_A_STEP)
                elif isinstance(item, list | dict) and id(item) not in self._rows:
                    self._pay(len(item))
                    below += item.values() if isinstance(item, dict) else item
            level = below
        self._pay(1)
        return result

    def _pay(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise OverBudgetError
