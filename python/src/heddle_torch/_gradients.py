"""Each operator's gradient, from the library's own calls."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.library import register_autograd

from ._library import ops

Gradients = tuple[Tensor | list[Tensor] | None, ...]


@torch.library.custom_op("heddle::missing_gradient", mutates_args=())
def _missing_gradient(grad: Tensor, shape: Sequence[int], subject: str) -> Tensor:
    """An operator, so that a compiled graph raises when it is run backward and not when it is traced."""
    raise NotImplementedError(f"heddle_torch has no gradient for {subject}: use torch.no_grad(), or detach its inputs")


@_missing_gradient.register_fake
def _(grad: Tensor, shape: Sequence[int], subject: str) -> Tensor:
    return grad.new_empty(shape)


def _register(op: Any, backward: Callable[..., Gradients], keep: Sequence[int] = (), keep_result: bool = False) -> None:
    """Has autograd call backward(needs, grad, *arguments), with the result after those if `keep_result`.

    The tensors at the places in `keep` are saved. Of the others, only the shape is passed.
    """

    def setup_context(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        result = [output[0] if isinstance(output, tuple) else output] if keep_result else []
        ctx.save_for_backward(*(inputs[place] for place in keep), *result)
        ctx.arguments = [_shapes_of(each) for each in inputs]

    def run(ctx: Any, grad: Tensor, *_: Tensor) -> Gradients:
        saved = ctx.saved_tensors
        kept = dict(zip(keep, saved, strict=False))
        arguments = [kept.get(place, each) for place, each in enumerate(ctx.arguments)]
        return backward(ctx.needs_input_grad, grad, *arguments, *saved[len(keep) :])

    register_autograd(op.default, run, setup_context=setup_context)


def _shapes_of(argument: Any) -> Any:
    if isinstance(argument, list):
        return [_shapes_of(each) for each in argument]
    return argument.shape if isinstance(argument, Tensor) else argument


def _refusal(subject: str) -> Callable[..., Gradients]:
    def backward(needs: Sequence[Any], grad: Tensor, *shapes: Any) -> Gradients:
        def refuse(need: Any, shape: Any) -> Any:
            if isinstance(need, list):
                return [refuse(*each) for each in zip(need, shape, strict=True)]
            return _missing_gradient(grad, shape, subject) if need else None

        return tuple(refuse(*each) for each in zip(needs, shapes, strict=True))

    return backward


def _gather(needs: Sequence[bool], grad: Tensor, x: torch.Size, index: Tensor, dim: int) -> Gradients:
    return ops.scatter_add(grad, index, dim, x[dim]), None, None


def _scatter_add(needs: Sequence[bool], grad: Tensor, x: torch.Size, index: Tensor, dim: int, size: int) -> Gradients:
    return ops.gather(grad, index, dim), None, None, None


def _transposed_product(offsets: Tensor, columns: Tensor, x: Tensor, values: Tensor | None, rows: int) -> Tensor:
    offsets, columns, order = ops.csr_transpose(offsets, columns, rows)
    return ops.spmm(offsets, columns, x, None if values is None else ops.gather(values, order, 0))


def _spmm(
    needs: Sequence[bool], grad: Tensor, offsets: Tensor, columns: Tensor, x: Tensor, values: Tensor
) -> Gradients:
    of_x = _transposed_product(offsets, columns, grad, values, x.shape[0]) if needs[2] else None
    return None, None, of_x, ops.sddmm(offsets, columns, grad, x) if needs[3] else None


def _gcn_aggregate(
    needs: Sequence[bool],
    grad: Tensor,
    offsets: Tensor,
    columns: Tensor,
    x: torch.Size,
    of_rows: Tensor,
    of_columns: Tensor,
) -> Gradients:
    offsets, columns, _ = ops.csr_transpose(offsets, columns, x[0])
    of_degrees = _refusal("gcn_aggregate's degrees")(needs[3:], grad, of_rows.shape, of_columns.shape)
    return None, None, ops.gcn_aggregate(offsets, columns, grad, of_columns, of_rows), *of_degrees


def _sddmm(needs: Sequence[bool], grad: Tensor, offsets: Tensor, columns: Tensor, p: Tensor, q: Tensor) -> Gradients:
    of_p = ops.spmm(offsets, columns, q, grad) if needs[2] else None
    return None, None, of_p, _transposed_product(offsets, columns, p, grad, q.shape[0]) if needs[3] else None


def _logsumexp(needs: Sequence[bool], grad: Tensor, x: Tensor, dim: int) -> Gradients:
    return grad.unsqueeze(dim) * ops.softmax(x, dim), None


def _softmax(needs: Sequence[bool], grad: Tensor, x: torch.Size, dim: int, y: Tensor) -> Gradients:
    return y * (grad - (grad * y).sum(dim, keepdim=True)), None


def _halve_diagonal(lower: Tensor) -> Tensor:
    return (lower.tril() + lower.tril(-1)) / 2


def _cholesky(needs: Sequence[bool], grad: Tensor, a: torch.Size, factor: Tensor) -> Gradients:
    inner = _halve_diagonal(factor.mT @ grad.tril())
    whole = ops.triangular_solve(factor, ops.triangular_solve(factor, inner, True).mT, True)
    return (_halve_diagonal(whole + whole.mT),)


def _triangular_solve(
    needs: Sequence[bool], grad: Tensor, factor: Tensor, b: torch.Size, transposed: bool, x: Tensor
) -> Gradients:
    of_b = ops.triangular_solve(factor, grad, not transposed)
    return -(x @ of_b.mT if transposed else of_b @ x.mT).tril() if needs[0] else None, of_b, None


def _pairwise_distance(
    needs: Sequence[bool], grad: Tensor, p: Tensor, q: Tensor, metric: str, eps: float, d: Tensor
) -> Gradients:
    if metric != "euclidean":
        return _refusal(f"the {metric} distance")(needs, grad, p.shape, q.shape, None, None)

    def batched(x: Tensor) -> Tensor:
        return x.to(torch.promote_types(x.dtype, torch.float32)).reshape(math.prod(x.shape[:-2]), *x.shape[-2:])

    # Points that coincide pull each other nowhere.
    w = torch.where(batched(d) == 0, 0, batched(grad) / batched(d))
    of_p = ops.weighted_differences(batched(p), batched(q), w).view(p.shape) if needs[0] else None
    of_q = ops.weighted_differences(batched(q), batched(p), w.mT).view(q.shape) if needs[1] else None
    return of_p, of_q, None, None


_register(ops.gather, _gather, [1])
_register(ops.scatter_add, _scatter_add, [1])
_register(ops.spmm, _spmm, [0, 1, 2, 3])
_register(ops.gcn_aggregate, _gcn_aggregate, [0, 1, 3, 4])
_register(ops.sddmm, _sddmm, [0, 1, 2, 3])
_register(ops.logsumexp, _logsumexp, [0])
_register(ops.softmax, _softmax, keep_result=True)
_register(ops.cholesky, _cholesky, keep_result=True)
_register(ops.triangular_solve, _triangular_solve, [0], keep_result=True)
_register(ops.pairwise_distance, _pairwise_distance, [0, 1], keep_result=True)
_register(ops.weighted_differences, _refusal("the gradient of pairwise_distance"))
_register(ops.mixture_log_likelihood, _refusal("mixture_log_likelihood"))
_register(ops.gated_linear, _refusal("gated_linear"))
_register(ops.triangle_update, _refusal("triangle_update"))
