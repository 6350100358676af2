"""Reverse and forward mode, for autograd and for torch.func."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch._ops import OpOverload
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from ._call import Call, as_tuple

GradientRule = Callable[[Call, Tensor], Mapping[str, Tensor | None] | None]
TangentRule = Callable[[Call, dict[str, Tensor]], Tensor | None]

_is_transformed = torch._C._are_functorch_transforms_active


@torch.library.custom_op("heddle::missing_gradient", mutates_args=())
def _missing_gradient(grad: Tensor, shape: Sequence[int], subject: str) -> Tensor:
    """An operator, so that a compiled graph raises when it is run backward and not when it is traced."""
    raise NotImplementedError(f"heddle_torch has no gradient for {subject}: use torch.no_grad(), or detach it")


@_missing_gradient.register_fake
def _(grad: Tensor, shape: Sequence[int], subject: str) -> Tensor:
    return grad.new_empty(shape)


def is_differentiated_or_batched(grad: Tensor) -> bool:
    """Whether the backward pass that has this gradient is more than a plain one."""
    is_batched = torch._C._functorch.is_legacy_batchedtensor(grad)
    return torch.is_grad_enabled() or _is_transformed() or forward_ad._current_level >= 0 or is_batched


def linear_in(*names: str) -> TangentRule:
    """The tangent of an operator that is linear in each of these arguments."""

    def tangent(call: Call, tangents: dict[str, Tensor]) -> Tensor | None:
        if not tangents.keys() <= set(names):
            return None
        first, *others = (call.run(**{name: each}) for name, each in tangents.items())
        return sum(others, first)

    return tangent


class Derivatives:
    """An operator's autograd kernel. Calls that need no derivative, and a few others, never reach it: see autograd.cu.

    Autograd sees no tensors inside lists. So the arguments travel as flat `items`, beside the name of each.
    """

    def __init__(
        self,
        op: OpOverload,
        gradient: GradientRule | None,
        tangent: TangentRule | None,
        plain: Callable[[Call], Any] | None,
        saves: Collection[str],
        saves_for: Mapping[str, Collection[str]],
    ) -> None:
        self.op, self.gradient, self.tangent, self.plain, self.saves_for = op, gradient, tangent, plain, saves_for
        self.names = [each.name for each in op._schema.arguments]
        self.lists = {each.name for each in op._schema.arguments if each.type == torch.ListType.ofTensors()}
        self.saves = {*saves, *(self.names if plain else ())}
        # torch.func runs this kernel once for each of its levels, which an ordinary Function would refuse.
        self.function: Any = type(
            "Heddle" + op._opname.title().replace("_", ""),
            (_SingleLevelFunction,),
            {"forward": staticmethod(self._forward), "backward": staticmethod(self._backward)},
        )

    def record(self, call: Call) -> Any:
        names, items = self._flatten(call.arguments)
        if forward_ad._current_level >= 0 and (tangents := _tangents_of(items)):
            with torch._C._DisableAutocast():
                return self._with_tangents(names, items, tangents)
        if not _is_transformed():
            return self.function.apply(names, *items)
        with enable_single_level_autograd_function():
            return self.function.apply(names, *items)

    def _flatten(self, arguments: dict[str, Any]) -> tuple[Sequence[str], Sequence[Any]]:
        if not self.lists:
            return self.names, tuple(arguments.values())
        pairs = [(name, item) for name, each in arguments.items() for item in (each if name in self.lists else [each])]
        return [name for name, _ in pairs], [item for _, item in pairs]

    def _keys(self, names: Sequence[str]) -> Sequence[str]:
        """What a gradient rule calls each item: its name, with its index if it is in a list."""
        if not self.lists:
            return names
        return [f"{name}[{at - names.index(name)}]" if name in self.lists else name for at, name in enumerate(names)]

    def _call(self, names: Sequence[str], items: Iterable[Any], result: Any = None) -> Call:
        if not self.lists:
            return Call(self.op, dict(zip(names, items, strict=True)), result)
        pairs = list(zip(names, items, strict=True))
        groups = {name: [item for owner, item in pairs if owner == name] for name in self.names}
        return Call(self.op, {name: each if name in self.lists else each[0] for name, each in groups.items()}, result)

    def _forward(self, ctx: Any, names: Sequence[str], *items: Any) -> Any:
        arguments = self._call(names, items).arguments.values() if self.lists else items
        with torch._C._AutoDispatchBelowAutograd():
            if _is_transformed():  # a Function turns these off, but the outer levels still have to record the call
                with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
                    result = self.op(*arguments)
            else:
                result = self.op(*arguments)

        ctx.names = names
        ctx.needs = {key for key, need in zip(self._keys(names), ctx.needs_input_grad[1:], strict=True) if need}
        saves = self.saves.union(*(more for name, more in self.saves_for.items() if name in ctx.needs))
        ctx.items = kept = list(items)
        ctx.saved_places = places = []
        for place, item in enumerate(items):
            if isinstance(item, Tensor):
                kept[place] = item.shape
                if names[place] in saves:
                    places.append(place)
        results = as_tuple(result) if "result" in saves else ()
        if "later results" in saves:
            results = (None, *result[1:])
            ctx.mark_non_differentiable(*result[1:])
        ctx.save_for_backward(*[items[place] for place in places], *results)
        ctx.set_materialize_grads(False)
        return result

    def _backward(self, ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        names, needs = ctx.names, ctx.needs_input_grad[1:]
        some_grad = next((grad for grad in grads if grad is not None), None)
        if some_grad is None:
            return (None,) * (1 + len(names))
        items, saved = ctx.items.copy(), ctx.saved_tensors
        for place, tensor in zip(ctx.saved_places, saved, strict=False):
            items[place] = tensor
        results = saved[len(ctx.saved_places) :]
        call = self._call(names, items, results[0] if len(results) == 1 else results)
        call.needs, call.grads = ctx.needs, grads

        with torch._C._DisableAutocast():
            found = self.gradient(call, some_grad) if self.gradient else None
            if found is None and self.plain:
                places = [place for place, need in enumerate(needs) if need]
                of_places = dict(zip(places, self._recompute(names, items, call.result, places, grads), strict=True))
                return None, *map(of_places.get, range(len(names)))

        keys = self._keys(names)

        def of(place: int) -> Tensor | None:
            if found and keys[place] in found:
                return found[keys[place]]
            return _missing_gradient(some_grad, ctx.items[place], f"{self.op._opname}'s {names[place]}")

        return None, *[of(place) if need else None for place, need in enumerate(needs)]

    def _recompute(
        self, names: Sequence[str], items: list[Any], result: Any, places: list[int], grads: Sequence[Tensor | None]
    ) -> Sequence[Tensor | None]:
        """The gradients of the items at `places`, by differentiating the plain form."""

        def run(*inputs: Tensor) -> tuple[Tensor, ...]:
            assert self.plain
            changed = dict(zip(places, inputs, strict=True))
            call = self._call(names, [changed.get(*each) for each in enumerate(items)], result)
            return tuple(y for y, grad in zip(as_tuple(self.plain(call)), grads, strict=False) if grad is not None)

        inputs, given = [items[place] for place in places], tuple(grad for grad in grads if grad is not None)
        if _is_transformed():
            return torch.func.vjp(run, *inputs)[1](given)
        # Elsewhere, torch.func would clash with hooks on saved tensors, such as those of checkpointing.
        create_graph = torch.is_grad_enabled()
        with torch.enable_grad():
            # Aliases keep a tensor that was passed twice apart, and stop this pass from running on into the model.
            aliases = [x.view_as(x) if create_graph else x.detach() for x in inputs]
            aliases = [x if x.requires_grad else x.detach().requires_grad_() for x in aliases]
            return torch.autograd.grad(run(*aliases), aliases, given, create_graph=create_graph, allow_unused=True)

    def _with_tangents(self, names: Sequence[str], items: Sequence[Any], tangents: dict[int, Tensor]) -> Any:
        """Forward mode. A Function's own `jvp` would lose the tangents of outer levels, and give zeros for them."""
        primals = [forward_ad.unpack_dual(x).primal if place in tangents else x for place, x in enumerate(items)]
        call = self._call(names, primals)
        call.result = call.run()
        found = self.tangent(call, {names[place]: each for place, each in tangents.items()}) if self.tangent else None
        if found is not None:
            of_results = [found]
        elif self.plain:
            duals = as_tuple(self.plain(self._call(names, items, call.result)))
            of_results = [forward_ad.unpack_dual(y).tangent for y in duals]
        else:
            subject = " and ".join(names[place] for place in tangents)
            raise NotImplementedError(f"heddle_torch has no forward mode for {self.op._opname}'s {subject}")
        results = list(as_tuple(call.result))
        for place, tangent in enumerate(of_results):
            if tangent is not None:
                results[place] = forward_ad.make_dual(results[place], tangent.to(results[place].dtype))
        return tuple(results) if isinstance(call.result, tuple) else results[0]


def _tangents_of(items: Sequence[Any]) -> dict[int, Tensor]:
    tangents = {place: forward_ad.unpack_dual(x).tangent for place, x in enumerate(items) if isinstance(x, Tensor)}
    return {place: each for place, each in tangents.items() if each is not None}
