"""Picking slices or elements along an axis, and adding them back."""

from typing import Any

from torch import Tensor
from torch.nn import functional

from ._batching import Batch, batched_in, past_batch, wrapped
from ._call import Call
from ._derivatives import linear_in
from ._operator import empty_like, empty_with, register


def gather(
    x: Tensor, index: Tensor, dim: int, *, wrap_negative: bool = False, fill_negative: float | None = None
) -> Tensor:
    """`x.index_select(dim, index)` for an index of one axis, and `x.gather(dim, index)` for one of x's rank.

    A negative index is an error, unless it counts from the end with `wrap_negative` or gives `fill_negative`.
    """
    if index.dim() > 1:
        x = _corner(x, index, wrapped(dim, x.dim()))
    if wrap_negative or fill_negative is not None:
        return gather_op(x, index, dim, wrap_negative, fill_negative)
    return gather_op(x, index, dim)


def scatter_add(
    x: Tensor, index: Tensor, dim: int, size: int, *, wrap_negative: bool = False, skip_negative: bool = False
) -> Tensor:
    """Adds x's slices into `size` slices of zeros along `dim`, in a fixed order. It is the gradient of `gather`."""
    used = _corner(x, index) if index.dim() > 1 else x
    y = scatter_add_op(used, index, dim, size, wrap_negative, skip_negative)
    if used is x:
        return y
    gaps = [whole - part for whole, part in zip(x.shape, used.shape, strict=True)]
    gaps[dim] = 0
    return functional.pad(y, [side for gap in reversed(gaps) for side in (0, gap)])


def invert_permutation(index: Tensor) -> Tensor:
    """The vector for which `inverse[index[j]] == j`."""
    return invert_permutation_op(index)


def _corner(x: Tensor, index: Tensor, but_axis: int | None = None) -> Tensor:
    """The part of x that a smaller index covers."""
    if index.dim() == x.dim():
        for axis, (whole, part) in enumerate(zip(x.shape, index.shape, strict=True)):
            if axis != but_axis and part < whole:
                x = x.narrow(axis, 0, part)
    return x


def _empty_gather(call: Call) -> Tensor:
    if call.x.dim() == 0:
        return call.x.new_empty(call.index.shape)
    return empty_with(call.x, call.dim, call.index.shape[call.dim] if call.index.dim() > 1 else call.index.numel())


def _gather_gradient(call: Call, grad: Tensor) -> dict[str, Tensor]:
    skip = call.fill is not None
    if not call.x:
        return {"x": scatter_add_op(grad.reshape(-1), call.index, 0, 1, call.wrap, skip)[0]}
    return {"x": scatter_add_op(grad, call.index, call.dim, call.x[call.dim], call.wrap, skip)}


def _batch(call: Call, batch: Batch) -> tuple[Any, int] | None:
    x = batch.moved(call, "x")
    if x.dim() == 1:
        return None
    dim, index = past_batch(call.dim, x.dim() - 1), call.index
    if "index" in batch.axes or index.dim() > 1:
        index = batch.moved(call, "index")
        if index.dim() <= 2:  # a vector for each member becomes an index for each element
            count = index.shape[1:].numel()
            lined_up = index.reshape(batch.size, *(count if axis == dim else 1 for axis in range(1, x.dim())))
            index = lined_up.expand(*x.shape[:dim], count, *x.shape[dim + 1 :])
    return call.run(x=x, index=index, dim=dim), 0


gather_op = register(
    "gather",
    empty=_empty_gather,
    gradient=_gather_gradient,
    tangent=lambda call, tangents: call.run(x=tangents["x"], fill=None if call.fill is None else 0),
    saves=["index"],
    batch=_batch,
)
scatter_add_op = register(
    "scatter_add",
    empty=lambda call: empty_with(call.x, call.dim, call.size),
    gradient=lambda call, grad: {"x": gather_op(grad, call.index, call.dim, call.wrap, 0 if call.skip else None)},
    tangent=linear_in("x"),
    saves=["index"],
    batch=_batch,
)
permute_rows_op = register(
    "permute_rows",
    empty=empty_like("x"),
    gradient=lambda call, grad: {"x": call.run(x=grad, order=call.inverse, inverse=call.order)},
    tangent=linear_in("x"),
    saves=["order", "inverse"],
    batch=batched_in("x", at=1),
)
invert_permutation_op = register("invert_permutation", empty=empty_like("index"))
