"""One call of an operator, as the rules for its shapes, derivatives, batches and types see it."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from torch._ops import OpOverload


class Call:
    """Has each argument as an attribute, under its name in the operator's schema."""

    __slots__ = ("arguments", "grads", "needs", "op", "result")

    def __init__(
        self, op: OpOverload, arguments: dict[str, Any], result: Any = None, needs: Collection[str] = ()
    ) -> None:
        self.op = op
        self.arguments = arguments
        self.result = result
        self.needs = needs  # in a backward pass, the arguments whose gradients are wanted
        self.grads: Sequence[Any] = ()  # and the gradient of each result, or None

    def __getattr__(self, name: str) -> Any:
        return self.arguments[name]

    def run(self, **changes: Any) -> Any:
        """Calls the operator, with these arguments in place of the call's own."""
        return self.op(*{**self.arguments, **changes}.values())


def binder(op: OpOverload) -> Callable[[Sequence[Any]], Call]:
    """Makes calls from the arguments that the dispatcher hands over, which leave out trailing defaults."""
    names = [each.name for each in op._schema.arguments]
    defaults = [each.default_value for each in op._schema.arguments]
    return lambda given: Call(op, dict(zip(names, (*given, *defaults[len(given) :]), strict=True)))


def as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)
