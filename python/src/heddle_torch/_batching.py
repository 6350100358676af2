"""Rules for torch.vmap, and PyTorch's broadcasting of batch axes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ._call import Call, as_tuple


@dataclass(frozen=True)
class Batch:
    """A vmap's size, and its axis in each argument that has one: a list of axes, for a list of tensors."""

    size: int
    axes: dict[str, Any]

    def moved(self, call: Call, name: str, to: int = 0) -> Tensor:
        """An argument with the batch at that axis. One that has no batch is broadcast."""
        x = call.arguments[name]
        if name in self.axes:
            return x.movedim(self.axes[name], to)
        return x.unsqueeze(to).expand(*x.shape[:to], self.size, *x.shape[to:])


# Gives the results, and the axis at which they have the batch.
BatchRule = Callable[[Call, Batch], tuple[Any, int] | None]


def batched_in(*names: str, at: int = 0) -> BatchRule:
    """The rule of an operator whose named arguments and results all take one more axis at the same place."""

    def rule(call: Call, batch: Batch) -> tuple[Any, int] | None:
        if not batch.axes.keys() <= set(names):
            return None
        given = [name for name in names if call.arguments[name] is not None]
        return call.run(**{name: batch.moved(call, name, at) for name in given}), at

    return rule


def past_batch(dim: int, rank: int) -> int:
    """Where an axis of a tensor of that rank lies once a batch is put in front."""
    return wrapped(dim, rank) + 1


def wrapped(dim: int, rank: int) -> int:
    """An axis counted from the front. A tensor with no axes counts as having one, as in PyTorch."""
    rank = max(rank, 1)
    if not -rank <= dim < rank:
        raise IndexError(f"Dimension out of range (expected to be in range of [{-rank}, {rank - 1}], but got {dim})")
    return dim % rank


def broadcast_matrices(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Views of two batches of matrices with their batch axes alike. Others are left for the operator to refuse."""
    if a.dim() < 2 or b.dim() < 2 or (a.dim() == b.dim() and a.shape[:-2] == b.shape[:-2]):
        return a, b
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return a.expand(*batch, -1, -1), b.expand(*batch, -1, -1)


def batching_kernel(bind: Callable[[Sequence[Any]], Call], rule: BatchRule | None) -> Callable[..., Any]:
    def kernel(info: Any, axes: Sequence[Any], *given: Any) -> tuple[Any, Any]:
        call = bind(given)
        named = zip(call.arguments, axes, strict=False)
        batch = Batch(info.batch_size, {name: axis for name, axis in named if _has_batch(axis)})
        result, at = (rule(call, batch) if rule else None) or (_one_by_one(call, batch), 0)
        return result, (at,) * len(result) if isinstance(result, tuple) else at

    return kernel


def _has_batch(axis: Any) -> bool:
    return any(map(_has_batch, axis)) if isinstance(axis, list) else axis is not None


def _one_by_one(call: Call, batch: Batch) -> Any:
    def pick(x: Any, axis: Any, place: int) -> Any:
        if isinstance(axis, list):
            return [pick(*each, place) for each in zip(x, axis, strict=True)]
        return x if axis is None else x.select(axis, place)

    runs = [
        call.run(**{name: pick(call.arguments[name], axis, place) for name, axis in batch.axes.items()})
        for place in range(batch.size)
    ]
    stacked = tuple(torch.stack(each) for each in zip(*map(as_tuple, runs), strict=True))
    return stacked if len(stacked) > 1 else stacked[0]
