"""A small call of every function, beside the same in plain PyTorch. Both take the same tensors."""

from collections.abc import Callable
from dataclasses import dataclass

import plain
import torch
from torch.nn import functional

import heddle_torch as heddle


@dataclass
class Case:
    make: Callable  # the tensors, with floating-point ones in double
    ours: Callable
    theirs: Callable
    differentiable: tuple = ()
    takes_16_bits: bool = True


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64)


def positive_definite(*shape):
    a = normal(*shape)
    return a @ a.mT / shape[-1] + torch.eye(shape[-1])


def factors(*shape):
    return torch.linalg.cholesky(positive_definite(*shape)).contiguous()


def weighted_graph(dtype):
    offsets, columns = plain.random_graph(7, 9, 3, dtype)
    return offsets, columns, normal(9, 5), normal(len(columns))


def plain_mixture(points, weights, means, factor):
    components = torch.distributions.MultivariateNormal(means, scale_tril=factor)
    return (components.log_prob(points[:, None]) + weights.log()).logsumexp(1)


def gated(x, gamma, beta, w, b, w_gate, mask):
    return torch.ops.heddle.gated_linear(x, gamma, beta, w, b, w_gate, None, mask, 1e-5)


def plain_gated(x, gamma, beta, w, b, w_gate, mask):
    n = functional.layer_norm(x, gamma.shape, gamma, beta)
    return functional.linear(n, w, b) * functional.linear(n, w_gate).sigmoid() * mask[..., None]


def triangle(z, gamma, w, w_out, w_gate):
    weights = [gamma, w, w, w, w, gamma[:8], w_out, w_gate]
    return torch.ops.heddle.triangle_update(
        z, weights, [gamma], [1, 0, 0, 0, 0, 0, 0, 0], None, False, False, 1e-5, 1e-3
    )


def plain_triangle(z, gamma, w, w_out, w_gate):
    n = functional.layer_norm(z, gamma.shape, gamma, gamma)
    a = functional.silu(n @ w.T)
    o = functional.layer_norm(torch.einsum("bikc,bjkc->bijc", a, a), (8,), gamma[:8], None, 1e-3)
    return o @ w_out.T * (n @ w_gate.T).sigmoid()


CASES = {
    "gather_slices": Case(
        lambda: (normal(3, 7, 4), torch.randint(7, (9,), dtype=torch.int32)),
        lambda x, index: heddle.gather(x, index, 1),
        lambda x, index: x.index_select(1, index),
        (0,),
    ),
    "gather_elements": Case(
        lambda: (normal(5, 7), torch.randint(7, (5, 9))),
        lambda x, index: heddle.gather(x, index, -1),
        lambda x, index: x.gather(-1, index),
        (0,),
    ),
    "scatter_add": Case(
        lambda: (normal(9, 4), torch.randint(5, (9,))),
        lambda x, index: heddle.scatter_add(x, index, 0, 6),
        lambda x, index: x.new_zeros(6, 4).index_add(0, index, x),
        (0,),
    ),
    "spmm": Case(lambda: weighted_graph(torch.int64), heddle.spmm, plain.spmm, (2, 3)),
    "spmm_int32": Case(lambda: weighted_graph(torch.int32), heddle.spmm, plain.spmm, (2, 3)),
    "spmm_unweighted": Case(lambda: weighted_graph(torch.int64)[:3], heddle.spmm, plain.spmm, (2,)),
    "gcn_aggregate": Case(
        lambda: (*weighted_graph(torch.int32)[:3], torch.randint(5, (7,)), torch.randint(5, (9,))),
        heddle.gcn_aggregate,
        plain.gcn_aggregate,
        (2,),
    ),
    "sddmm": Case(
        lambda: (*plain.random_graph(7, 9, 3), normal(7, 5), normal(9, 5)),
        heddle.sddmm,
        lambda offsets, columns, p, q: (p[plain.rows_of(offsets)] * q[columns]).sum(1),
        (2, 3),
    ),
    "logsumexp": Case(lambda: (normal(3, 7, 4),), lambda x: heddle.logsumexp(x, 1), lambda x: x.logsumexp(1), (0,)),
    "softmax": Case(lambda: (normal(5, 7),), lambda x: heddle.softmax(x, -1), lambda x: x.softmax(-1), (0,)),
    "cholesky": Case(
        lambda: (positive_definite(3, 5, 5),), lambda a: heddle.cholesky(a)[0], torch.linalg.cholesky, (0,), False
    ),
    "triangular_solve": Case(
        lambda: (factors(3, 5, 5), normal(3, 5, 2)),
        heddle.triangular_solve,
        lambda factor, b: torch.linalg.solve_triangular(factor, b, upper=False),
        (0, 1),
        False,
    ),
    "transposed_solve": Case(
        lambda: (factors(5, 5), normal(5, 2)),
        lambda factor, b: heddle.triangular_solve(factor, b, transposed=True),
        lambda factor, b: torch.linalg.solve_triangular(factor.mT, b, upper=True),
        (0, 1),
        False,
    ),
    "mixture": Case(
        lambda: (normal(9, 3), normal(4).softmax(0), normal(4, 3), factors(4, 3, 3)),
        heddle.mixture_log_likelihood,
        plain_mixture,
        takes_16_bits=False,
    ),
    "euclidean": Case(lambda: (normal(2, 5, 3), normal(2, 6, 3)), heddle.pairwise_distance, plain.distances, (0, 1)),
    "euclidean_with_eps": Case(
        lambda: (normal(5, 4),),
        lambda p: heddle.pairwise_distance(p, p, eps=0.1),
        lambda p: plain.distances(p, p, 0.1),
        (0,),
    ),
    "manhattan": Case(
        lambda: (normal(5, 9), normal(6, 9)),
        lambda p, q: heddle.pairwise_distance(p, q, "manhattan"),
        lambda p, q: torch.cdist(p, q, 1),
    ),
    "gated_linear": Case(
        lambda: (
            normal(2, 5, 16),
            normal(16),
            normal(16),
            normal(8, 16) / 4,
            normal(8),
            normal(8, 16) / 4,
            normal(2, 5) > 0,
        ),
        gated,
        plain_gated,
    ),
    "triangle_update": Case(
        lambda: (normal(2, 6, 6, 16), normal(16), normal(8, 16) / 4, normal(16, 8) / 3, normal(16, 16) / 4),
        triangle,
        plain_triangle,
    ),
}

DIFFERENTIABLE = [name for name, case in CASES.items() if case.differentiable]


def converted(tensors, dtype):
    return [each.to(dtype) if each.is_floating_point() else each for each in tensors]


def with_gradients(case):
    return [each.requires_grad_(place in case.differentiable) for place, each in enumerate(case.make())]
