"""Cholesky factors of small matrices, and what follows from them. Only lower triangles are read."""

from typing import Any

import torch
from torch import Tensor

from ._batching import batched_in, broadcast_matrices
from ._call import Call
from ._casting import in_float32
from ._derivatives import is_differentiated_or_batched
from ._matmul import exact_matmul
from ._operator import empty_like, register


def cholesky(a: Tensor, *, shift: float | Tensor = 0.0) -> tuple[Tensor, Tensor]:
    """The lower factors of [..., n, n] and LAPACK's info, as `torch.linalg.cholesky_ex`. A failed factor is all NaN.

    `shift` is added to the diagonals: a number, or a tensor that broadcasts with the batch.
    Only the lower triangle of `a` is read, so only it gets a gradient.
    """
    if not isinstance(shift, Tensor):
        return cholesky_op(a, shift)
    a, shift = broadcast_matrices(a, shift[..., None, None])
    return cholesky_op(a, 0.0, shift[..., 0, 0].to(a.device, torch.promote_types(a.dtype, torch.float32)))


def triangular_solve(factor: Tensor, b: Tensor, *, transposed: bool = False) -> Tensor:
    """Solves L x = b, or L^T x = b, for lower triangles L of [..., n, n].

    As in `torch.linalg.solve`, b is [..., n, k], or holds vectors if it is [n] or has L's shape less its last axis.
    """
    return _solve(triangular_solve_op, factor, b, transposed)


def cholesky_solve(factor: Tensor, b: Tensor) -> Tensor:
    """Solves L L^T x = b. The arguments are `triangular_solve`'s: `torch.cholesky_solve` takes b first."""
    return _solve(cholesky_solve_op, factor, b)


def cholesky_inverse(factor: Tensor) -> Tensor:
    """The inverse of L L^T, which is exactly symmetric."""
    return cholesky_inverse_op(factor)


def cholesky_log_determinant(factor: Tensor) -> Tensor:
    """The logarithm of the determinant of L L^T."""
    return log_determinant_op(factor)


def identity_like(a: Tensor) -> Tensor:
    return torch.eye(a.shape[-1], dtype=a.dtype, device=a.device).expand(a.shape)


def _solve(op: Any, factor: Tensor, b: Tensor, *options: bool) -> Tensor:
    has_vectors = b.dim() == 1 or (b.dim() == factor.dim() - 1 and b.shape == factor.shape[:-1])
    factors, sides = broadcast_matrices(factor, b.unsqueeze(-1) if has_vectors else b)
    if factor.requires_grad and torch.is_grad_enabled() and factor.shape[:-2].numel() == 1 < sides.shape[:-2].numel():
        # As one matrix, they spare the shared factor a gradient for each member of the batch.
        rows = sides.movedim(-2, 0)
        x = (
            op(factor.reshape(factor.shape[-2:]), rows.flatten(1), *options)
            .view(rows.shape)
            .movedim(0, -2)
            .contiguous()
        )
    else:
        x = op(factors, sides, *options)
    return x.squeeze(-1) if has_vectors else x


def _diagonal(a: Tensor) -> Tensor:
    return a.diagonal(0, -2, -1)


def _lower_half(a: Tensor) -> Tensor:
    """The lower triangle with half its diagonal, which with its transpose adds up to a symmetric matrix."""
    return a.tril().lerp(a.tril(-1), 0.5)


def _solve_both_sides(factor: Tensor, a: Tensor, transposed: bool) -> Tensor:
    return triangular_solve_op(factor, triangular_solve_op(factor, a, transposed).mT, transposed)


def _cholesky_gradient(call: Call, grad: Tensor) -> dict[str, Tensor | None]:
    factor = call.result[0]
    if not is_differentiated_or_batched(grad):
        of_a = _cholesky_backward_op(factor, grad)
        return {"a": of_a, "shifts": _diagonal(of_a).sum(-1) if "shifts" in call.needs else None}
    # The lower triangle of this product takes only that of grad, but a NaN above it would spread.
    whole = _solve_both_sides(factor, _lower_half(exact_matmul(factor.mT, grad.tril())), True)
    return {"a": _lower_half(whole + whole.mT), "shifts": _diagonal(whole).sum(-1) if "shifts" in call.needs else None}


def _cholesky_tangent(call: Call, tangents: dict[str, Tensor]) -> Tensor:
    factor = call.result[0]
    half = _lower_half(tangents["a"]) if "a" in tangents else torch.zeros_like(factor)
    if "shifts" in tangents:
        half = half + tangents["shifts"][..., None, None] / 2 * identity_like(factor)
    return exact_matmul(factor, _lower_half(_solve_both_sides(factor, half + half.mT, False)))


def _suits_backward_op(call: Call, grad: Tensor) -> bool:
    """It has no derivatives and no batching rule, and one warp adds up all the right-hand sides."""
    return "l" in call.needs and not is_differentiated_or_batched(grad) and grad.shape[-1] <= 1024


def _by_backward_op(call: Call, grad: Tensor, forward: bool, backward: bool) -> dict[str, Tensor | None]:
    of_l, of_b = _solve_backward_op(call.l, call.result, grad, forward, backward)
    return {"l": of_l, "b": of_b}


def _triangular_gradient(call: Call, grad: Tensor) -> dict[str, Tensor | None]:
    if _suits_backward_op(call, grad):
        return _by_backward_op(call, grad, not call.transposed, call.transposed)
    of_b = triangular_solve_op(call.l, grad, not call.transposed)
    if "l" not in call.needs:
        return {"b": of_b}
    left, right = (call.result, of_b) if call.transposed else (of_b, call.result)
    return {"l": -exact_matmul(left, right.mT).tril(), "b": of_b}


def _triangular_tangent(call: Call, tangents: dict[str, Tensor]) -> Tensor:
    if "l" not in tangents:
        return call.run(b=tangents["b"])
    change = tangents["l"].tril()
    return call.run(b=tangents.get("b", 0) - exact_matmul(change.mT if call.transposed else change, call.result))


def _through_product(factor: Tensor, of_product: Tensor) -> Tensor:
    """The gradient of L, given minus that of L L^T."""
    return -exact_matmul(of_product + of_product.mT, factor.tril()).tril()


def _solve_gradient(call: Call, grad: Tensor) -> dict[str, Tensor | None]:
    if _suits_backward_op(call, grad):
        return _by_backward_op(call, grad, True, True)
    of_b = cholesky_solve_op(call.l, grad)
    return {"l": _through_product(call.l, exact_matmul(of_b, call.result.mT)) if "l" in call.needs else None, "b": of_b}


def _inverse_gradient(call: Call, grad: Tensor) -> dict[str, Tensor | None]:
    if _suits_backward_op(call, grad):
        return _by_backward_op(call, grad, True, True)  # it is the solution for the identity
    return {"l": _through_product(call.l, exact_matmul(exact_matmul(call.result, grad), call.result))}


def _log_determinant_gradient(call: Call, grad: Tensor) -> dict[str, Tensor]:
    if is_differentiated_or_batched(grad):
        return {"l": torch.diag_embed(2 * grad.unsqueeze(-1) / _diagonal(call.l))}
    return {"l": _log_determinant_backward_op(call.l, grad)}


_cholesky_backward_op = register("cholesky_backward", empty=empty_like("l"))
_solve_backward_op = register("solve_backward", empty=lambda call: (empty_like("l")(call), empty_like("x")(call)))
_log_determinant_backward_op = register("log_determinant_backward", empty=empty_like("l"))
cholesky_op = register(
    "cholesky",
    empty=lambda call: (call.a.new_empty(call.a.shape), call.a.new_empty(call.a.shape[:-2], dtype=torch.int32)),
    gradient=_cholesky_gradient,
    tangent=_cholesky_tangent,
    saves=["result"],
    batch=batched_in("a", "shifts"),
    autocast=in_float32,
)
triangular_solve_op = register(
    "triangular_solve",
    empty=empty_like("b"),
    gradient=_triangular_gradient,
    tangent=_triangular_tangent,
    saves=["l"],
    saves_for={"l": ["result"]},
    batch=batched_in("l", "b"),
    autocast=in_float32,
)
cholesky_solve_op = register(
    "cholesky_solve",
    empty=empty_like("b"),
    gradient=_solve_gradient,
    plain=lambda call: triangular_solve_op(call.l, triangular_solve_op(call.l, call.b, False), True),
    saves_for={"l": ["result"]},
    batch=batched_in("l", "b"),
    autocast=in_float32,
)
cholesky_inverse_op = register(
    "cholesky_inverse",
    empty=empty_like("l"),
    gradient=_inverse_gradient,
    plain=lambda call: cholesky_solve_op(call.l, identity_like(call.l)),
    saves=["result"],
    batch=batched_in("l"),
    autocast=in_float32,
)
log_determinant_op = register(
    "cholesky_log_determinant",
    empty=lambda call: call.l.new_empty(call.l.shape[:-2]),
    gradient=_log_determinant_gradient,
    plain=lambda call: 2 * _diagonal(call.l).log().sum(-1),
    batch=batched_in("l"),
    autocast=in_float32,
)
