"""Distances between two sets of points, and nearest neighbours."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from ._batching import batched_in, broadcast_matrices
from ._call import Call
from ._casting import at_least_float32, in_float32
from ._derivatives import is_differentiated_or_batched
from ._gather import gather_op
from ._matmul import exact_matmul
from ._operator import empty_like, empty_with, register

Metric = Literal[
    "euclidean",
    "squared_euclidean",
    "manhattan",
    "chebyshev",
    "minkowski",
    "hamming",
    "inner_product",
    "cosine",
    "correlation",
]
Box = Tensor | Sequence[float] | Sequence[Sequence[float]]

_BY_PRODUCTS = ("inner_product", "cosine", "correlation")
_MOST_DIRECT_DIMENSIONS = 4


def pairwise_distance(
    p: Tensor,
    q: Tensor,
    metric: Metric = "euclidean",
    *,
    eps: float = 0.0,
    power: float | None = None,
    box: Box | None = None,
) -> Tensor:
    """The distances from [..., n, k] to [..., m, k], as [..., n, m].

    Euclidean ones are sqrt(square + eps), or go to the nearest image in a periodic `box`: up to three sides, or three
    edges as the rows of a matrix. `power` is the minkowski metric's.
    """
    return distance_op(*broadcast_matrices(p, q), *_metric(metric, eps, power, box))


def nearest_neighbors(
    p: Tensor,
    q: Tensor,
    k: int,
    metric: Metric = "euclidean",
    *,
    eps: float = 0.0,
    power: float | None = None,
    box: Box | None = None,
    largest: bool = False,
    exclude_self: bool = False,
    segments: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """The k least of each row of `pairwise_distance` in order, and their indices in q. k is at most 1024.

    Ties go to the lower index. A place that no point fills gets infinity and -1. `largest` takes the k greatest,
    and fills with -infinity. `exclude_self` leaves out the pairs (i, i).

    `segments` are the offsets of a ragged batch in p and in q: set s is rows `offsets[s]` to `offsets[s + 1]`, and its
    points are neighbours only of each other. Indices count from the start of q.
    """
    arguments = *broadcast_matrices(p, q), k, *_metric(metric, eps, power, box)
    p_offsets, q_offsets = segments or (None, None)
    return neighbors_op(
        *arguments, largest=largest, exclude_self=exclude_self, p_offsets=p_offsets, q_offsets=q_offsets
    )


def _metric(metric: Metric, eps: float, power: float | None, box: Box | None) -> tuple[object, ...]:
    if (power is not None) != (metric == "minkowski"):
        raise ValueError("the minkowski metric needs a power, and no other takes one")
    if power is None and box is None:
        return metric, eps
    return metric, eps, 2.0 if power is None else power, [] if box is None else _numbers_of(box)


def _numbers_of(box: Box) -> list[float]:
    if isinstance(box, Tensor) and box.requires_grad and torch.is_grad_enabled():
        raise NotImplementedError("heddle_torch has no gradient for a box: detach it")
    rows = box.tolist() if isinstance(box, Tensor) else list(box)
    if 1 <= len(rows) <= 3 and not any(hasattr(row, "__len__") for row in rows):
        return [float(side) for side in rows]  # type: ignore[arg-type]
    if len(rows) == 3 and all(hasattr(row, "__len__") and len(row) == 3 for row in rows):
        return [float(each) for row in rows for each in row]  # type: ignore[union-attr]
    raise ValueError(f"a box is {box} but must be up to 3 sides, or 3 x 3 edges")


def _as_factors(call: Call, x: Tensor) -> Tensor:
    """Points whose inner products give the metric."""
    x = at_least_float32(x)
    if call.metric == "correlation":
        x = x - x.mean(-1, keepdim=True)
    return x if call.metric == "inner_product" else x / torch.linalg.vector_norm(x, dim=-1, keepdim=True)


def _from_products(call: Call, products: Tensor) -> Tensor:
    return products if call.metric == "inner_product" else 1 - products


def _paired(call: Call, p: Tensor, q: Tensor) -> Tensor:
    """The distances between the points at the same places."""
    if call.metric in _BY_PRODUCTS:
        return _from_products(call, (_as_factors(call, p) * _as_factors(call, q)).sum(-1))
    gaps = at_least_float32(p) - at_least_float32(q)
    if call.box:
        gaps = shortest_images_op(functional.pad(gaps, (0, 3 - gaps.shape[-1])), call.box)
    if call.metric == "hamming":
        return gaps.sign().abs().mean(-1)
    if call.metric == "squared_euclidean":
        return gaps.square().sum(-1)
    if call.eps:
        return (gaps.square().sum(-1) + call.eps).sqrt()
    order = {"euclidean": 2, "manhattan": 1, "chebyshev": math.inf, "minkowski": call.power}[call.metric]
    return torch.linalg.vector_norm(gaps, order, -1)


def _plain_distances(call: Call) -> Tensor:
    if call.metric in _BY_PRODUCTS:
        d = _from_products(call, exact_matmul(_as_factors(call, call.p), _as_factors(call, call.q).mT))
    else:
        d = _paired(call, call.p.unsqueeze(-2), call.q.unsqueeze(-3))
    return d.to(call.p.dtype)


def _distance_gradient(call: Call, grad: Tensor) -> dict[str, Tensor | None] | None:
    if call.metric == "hamming":
        return {"p": torch.zeros_like(call.p), "q": torch.zeros_like(call.q)}
    if is_differentiated_or_batched(grad):
        return _differentiable_gradient(call, grad)
    if call.p.dtype.itemsize == 2 and call.metric == "euclidean" and not call.box:
        dp, dq = narrow_backward_op(call.p, call.q, grad, "p" in call.needs, "q" in call.needs, call.eps)
        return {"p": dp, "q": dq}
    p, q, dd = map(at_least_float32, (call.p, call.q, grad))
    metric = call.metric, call.eps, call.power, call.box
    d = call.result if call.result.dtype == p.dtype else distance_op(p, q, *metric)  # 16 bits are too few to divide by
    return {
        "p": distance_backward_op(p, q, d, dd, *metric) if "p" in call.needs else None,
        "q": distance_backward_op(q, p, d.mT, dd.mT, *metric) if "q" in call.needs else None,
    }


def _differentiable_gradient(call: Call, grad: Tensor) -> dict[str, Tensor | None] | None:
    """For the metrics whose gradient is a weighted sum of differences, which takes no [n, m, k] tensor."""
    if call.box or call.metric not in ("euclidean", "squared_euclidean", "manhattan"):
        return None
    p, q, w = map(at_least_float32, (call.p, call.q, grad))
    if call.metric == "euclidean":
        w = w / call.result.masked_fill(call.result == 0, math.inf)  # points that coincide pull each other nowhere
    elif call.metric == "squared_euclidean":
        w = 2 * w
    signs = call.metric == "manhattan"
    # The kernel reads w once for each dimension. A product reads it once, and in double has digits to lose.
    expands = not signs and p.dtype == torch.float32 and p.shape[-1] > _MOST_DIRECT_DIMENSIONS
    if expands:
        p, q, w = p.double(), q.double(), w.double()

    def pull(own: Tensor, others: Tensor, w: Tensor) -> Tensor:
        return w.sum(-1, keepdim=True) * own - w @ others if expands else weighted_differences_op(own, others, w, signs)

    return {"p": pull(p, q, w) if "p" in call.needs else None, "q": pull(q, p, w.mT) if "q" in call.needs else None}


def _plain_weighted_differences(call: Call) -> Tensor:
    gaps = call.p.unsqueeze(-2) - call.q.unsqueeze(-3)
    return (call.w.unsqueeze(-1) * (gaps.sign() if call.signs else gaps)).sum(-2)


def _neighbors_gradient(call: Call, grad: Tensor) -> dict[str, Tensor | None] | None:
    if call.metric == "hamming":
        return {"p": torch.zeros_like(call.p), "q": torch.zeros_like(call.q)}
    if is_differentiated_or_batched(grad):
        return None
    needs = "p" in call.needs, "q" in call.needs
    metric = call.metric, call.eps, call.power, call.box
    dp, dq = neighbors_backward_op(call.p, call.q, *call.result, grad, *needs, *metric)
    return {"p": dp, "q": dq}


def _empty_gradients(call: Call) -> tuple[Tensor, Tensor]:
    return call.p.new_empty(call.p.shape if call.needs_p else 0), call.q.new_empty(call.q.shape if call.needs_q else 0)


def _distances_to_neighbors(call: Call) -> Tensor:
    indices = call.result[1]
    *batch, count, dimensions = call.q.shape
    sets = math.prod(batch)
    starts = count * torch.arange(sets, device=indices.device).view(*batch, 1, 1)
    is_missing = indices < 0
    rows = (indices + starts).masked_fill(is_missing, -1)
    neighbors = gather_op(call.q.reshape(sets * count, dimensions), rows.flatten(), 0, False, 0)
    # Both ends of a missing pair are cut off, so that whatever its slope is reaches no point.
    own = call.p.unsqueeze(-2).masked_fill(is_missing.unsqueeze(-1), 0)
    d = _paired(call, own, neighbors.view(*indices.shape, dimensions))
    return d.masked_fill(is_missing, -math.inf if call.largest else math.inf).to(call.p.dtype)


distance_op = register(
    "pairwise_distance",
    empty=lambda call: empty_with(call.p, -1, call.q.shape[-2]),
    gradient=_distance_gradient,
    plain=_plain_distances,
    saves=["result"],
    batch=batched_in("p", "q"),
    autocast=in_float32,
)
distance_backward_op = register("pairwise_distance_backward", empty=empty_like("p"))
narrow_backward_op = register("narrow_distance_backward", empty=_empty_gradients)
neighbors_op = register(
    "nearest_neighbors",
    empty=lambda call: (empty_with(call.p, -1, call.k), empty_with(call.p, -1, call.k, torch.int64)),
    gradient=_neighbors_gradient,
    plain=_distances_to_neighbors,
    saves=["result"],
    batch=lambda call, batch: batched_in("p", "q")(call, batch) if call.p_offsets is None else None,
    autocast=in_float32,
)
neighbors_backward_op = register("nearest_neighbors_backward", empty=_empty_gradients)
weighted_differences_op = register(
    "weighted_differences", empty=empty_like("p"), plain=_plain_weighted_differences, batch=batched_in("p", "q", "w")
)
shortest_images_op = register(
    "shortest_images",
    empty=empty_like("differences"),
    gradient=lambda call, grad: {"differences": grad},
    tangent=lambda call, tangents: tangents["differences"].clone(),
    batch=batched_in("differences"),
)
