"""A small call of every function, beside the same in plain PyTorch. Both take the same tensors, and give one.

A row here gets every check of values, layouts, derivatives, transforms, autocast, compilation and CUDA graphs.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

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
    autocast: str = "unchanged"  # or the result's type: "float32", "float32 on a GPU" or "narrow"
    has_batches: bool = True  # or vmap calls it once for each member


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64)


def positive_definite(*shape):
    a = normal(*shape)
    return a @ a.mT / shape[-1] + torch.eye(shape[-1])


def factors(*shape):
    return torch.linalg.cholesky(positive_definite(*shape)).contiguous()


def flat(tensors):
    return torch.cat([each.flatten().to(tensors[0].dtype) for each in tensors])


def converted(tensors, dtype):
    return [each.to(dtype) if each.is_floating_point() else each for each in tensors]


def with_gradients(case):
    return [each.requires_grad_(place in case.differentiable) for place, each in enumerate(case.make())]


GATHER = {
    "gather_slices": Case(
        lambda: (normal(3, 7, 4), torch.randint(7, (9,), dtype=torch.int32)),
        lambda x, index: heddle.gather(x, index, 1),
        lambda x, index: x.index_select(1, index),
        (0,),
    ),
    "gather_elements": Case(
        lambda: (normal(5, 7), torch.randint(7, (3, 9))),
        lambda x, index: heddle.gather(x, index, -1),
        lambda x, index: x.gather(-1, index),
        (0,),
    ),
    "gather_wrapping": Case(
        lambda: (normal(7), torch.randint(-7, 7, (9,))),
        lambda x, index: heddle.gather(x, index, 0, wrap_negative=True),
        lambda x, index: x[index],
        (0,),
    ),
    "gather_filling": Case(
        lambda: (normal(4, 3), torch.randint(-3, 4, (9,))),
        lambda x, index: heddle.gather(x, index, 0, fill_negative=2.5),
        lambda x, index: x[index].where(index[:, None] >= 0, 2.5),
        (0,),
    ),
    "scatter_add": Case(
        lambda: (normal(9, 4), torch.randint(5, (9,))),
        lambda x, index: heddle.scatter_add(x, index, 0, 6),
        lambda x, index: x.new_zeros(6, 4).index_add(0, index, x),
        (0,),
    ),
    "scatter_add_elements": Case(
        lambda: (normal(4, 7), torch.randint(-2, 5, (3, 6))),
        lambda x, index: heddle.scatter_add(x, index, 1, 5, skip_negative=True),
        lambda x, index: x.new_zeros(4, 7).scatter_add(1, index + 2, x[:3, :6])[:, 2:],
        (0,),
    ),
}


def along_axis(shape, name, *options):
    ours, theirs = getattr(heddle, name), getattr(torch, name)
    return Case(
        lambda: (normal(*shape),),
        lambda x: ours(x, *options),
        lambda x: theirs(x, *options),
        (0,),
        True,
        "float32 on a GPU",
    )


SOFTMAX = {
    "logsumexp": along_axis((3, 7, 4), "logsumexp", 1),
    "logsumexp_of_two_axes": along_axis((3, 2, 4), "logsumexp", (-1, 0), True),
    "softmax": along_axis((5, 7), "softmax", -1),
    "log_softmax": along_axis((5, 7), "log_softmax", 0),
    "cross_entropy": Case(
        lambda: (normal(3, 5, 4), torch.randint(5, (3, 4))),
        lambda x, target: heddle.cross_entropy(x, target, ignore_index=1, label_smoothing=0.1).to(x.dtype),
        lambda x, target: functional.cross_entropy(x, target, ignore_index=1, label_smoothing=0.1),
        (0,),
    ),
}


def sparse_product(dtype, heads=(), **options):
    def make():
        offsets, columns = plain.random_graph(7, 9, 3, dtype)
        return offsets, columns, normal(9, *heads, 3), normal(len(columns), *heads)

    return Case(make, partial(heddle.spmm, **options), partial(plain.spmm, **options), (2, 3))


def edge_scores(*heads):
    return torch.tensor([0, 3, 4, 9], dtype=torch.int32), normal(9, *heads)


def fused_attention(score, heads, features, dtype=torch.int64):
    """With a bias, and for GATv2 its weights."""

    def make():
        offsets, columns = plain.random_graph(7, 9, 3, dtype)
        operands = normal(7, *heads, *features), normal(9, *heads, *features), normal(9, *heads, 2)
        return (
            offsets,
            columns,
            *operands,
            normal(len(columns), *heads),
            *[normal(*heads, *features)] * (score == "gatv2"),
        )

    def call(function):
        return lambda *given: function(*given[:5], score, **dict(zip(("bias", "weights"), given[5:], strict=False)))

    differentiable = tuple(range(2, 7 if score == "gatv2" else 6))
    return Case(make, call(heddle.graph_attention), call(plain.graph_attention), differentiable, has_batches=False)


def segments(reduce):
    """Some rows at either end are in no segment."""
    return Case(
        lambda: (torch.tensor([1, 3, 3, 8]), normal(9, 2)),
        partial(heddle.segment_reduce, reduce=reduce),
        lambda offsets, x: plain.spmm(offsets - 1, torch.arange(1, 8), x, None, reduce),
        (1,),
    )


def attention(edge_index, queries, keys, values):
    graph = heddle.Graph(edge_index, (5, 4))
    return graph.spmm(values, graph.edge_softmax(graph.sddmm(queries, keys)).to(values.dtype))


def plain_attention(edge_index, queries, keys, values):
    sources, targets = edge_index
    weights = (queries[targets] * keys[sources]).sum(-1, keepdim=True).exp()
    shares = weights / weights.new_zeros(4, 2, 1).index_add(0, targets, weights)[targets]
    return values.new_zeros(4, 2, 3).index_add(0, targets, shares * values[sources])


SPARSE = {
    "spmm": sparse_product(torch.int64),
    "spmm_int32": sparse_product(torch.int32),
    "spmm_mean": sparse_product(torch.int32, reduce="mean"),
    "spmm_heads": sparse_product(torch.int32, (2,), reduce="mean"),
    "spmm_max": sparse_product(torch.int32, reduce="max"),
    "spmm_min_heads": sparse_product(torch.int64, (2,), reduce="min"),
    "spmm_filters": Case(
        lambda: (*(graph := plain.random_graph(7, 9, 3)), normal(9, 4), normal(len(graph[1]), 4)),
        heddle.spmm,
        plain.spmm,
        (2, 3),
    ),
    "spmm_unweighted_max": Case(
        lambda: (torch.tensor([0, 2, 2, 5]), torch.tensor([3, 1, 0, 3, 2]), normal(4, 2, 3)),
        partial(heddle.spmm, reduce="max"),
        partial(plain.spmm, reduce="max"),
        (2,),
    ),
    "segment_mean": segments("mean"),
    "segment_min": segments("min"),
    "attention_dot": fused_attention("dot", (), (3,)),
    "attention_gat": fused_attention("gat", (2,), (), torch.int32),
    "attention_gatv2": fused_attention("gatv2", (2,), (3,)),
    "spmm_unweighted": Case(lambda: (*plain.random_graph(7, 9, 3), normal(9, 2, 2)), heddle.spmm, plain.spmm, (2,)),
    "gcn_aggregate": Case(
        lambda: (
            *plain.random_graph(7, 9, 3, torch.int32),
            normal(9, 5),
            torch.randint(5, (7,)),
            torch.randint(5, (9,)),
        ),
        heddle.gcn_aggregate,
        plain.gcn_aggregate,
        (2,),
    ),
    "sddmm": Case(
        lambda: (*plain.random_graph(7, 9, 3), normal(7, 5), normal(9, 5)), heddle.sddmm, plain.sddmm, (2, 3)
    ),
    "sddmm_heads": Case(
        lambda: (*plain.random_graph(7, 9, 3, torch.int32), normal(7, 2, 3), normal(9, 2, 3)),
        heddle.sddmm,
        plain.sddmm,
        (2, 3),
    ),
    "edge_softmax": Case(
        lambda: edge_scores(2), heddle.edge_softmax, plain.edge_softmax, (1,), True, "float32 on a GPU"
    ),
    "edge_logsumexp": Case(edge_scores, heddle.edge_logsumexp, plain.edge_logsumexp, (1,), True, "float32 on a GPU"),
    "graph_attention": Case(
        lambda: (torch.randint(4, (2, 11)), normal(4, 2, 3) / 2, normal(5, 2, 3), normal(5, 2, 3)),
        attention,
        plain_attention,
        (1, 2, 3),
    ),
}


def in_float(make, ours, theirs, differentiable):
    return Case(make, ours, theirs, differentiable, takes_16_bits=False, autocast="float32")


def from_lower(a):
    return a.tril() + a.tril(-1).mT


def covariance(factor):
    return factor.tril() @ factor.tril().mT


CHOLESKY = {
    "cholesky": in_float(
        lambda: (positive_definite(3, 5, 5),),
        lambda a: heddle.cholesky(a, shift=0.5)[0],
        lambda a: torch.linalg.cholesky(from_lower(a) + 0.5 * torch.eye(5)),
        (0,),
    ),
    "cholesky_with_shifts": in_float(
        lambda: (positive_definite(4, 4), normal(3).abs()),
        lambda a, shift: heddle.cholesky(a, shift=shift)[0],
        lambda a, shift: torch.linalg.cholesky(from_lower(a) + shift[:, None, None] * torch.eye(4)),
        (0, 1),
    ),
    "triangular_solve": in_float(
        lambda: (factors(3, 1, 4, 4), normal(2, 4, 2)),
        heddle.triangular_solve,
        lambda factor, b: torch.linalg.solve_triangular(factor, b, upper=False),
        (0, 1),
    ),
    "transposed_solve": in_float(
        lambda: (factors(5, 5), normal(5, 2)),
        lambda factor, b: heddle.triangular_solve(factor, b, transposed=True),
        lambda factor, b: torch.linalg.solve_triangular(factor.mT, b, upper=True),
        (0, 1),
    ),
    "cholesky_solve": in_float(
        lambda: (factors(2, 4, 4), normal(2, 4)),
        heddle.cholesky_solve,
        lambda factor, b: torch.linalg.solve(covariance(factor), b),
        (0, 1),
    ),
    "shared_solve": in_float(
        lambda: (factors(1, 4, 4), normal(2, 3, 4, 2)),
        heddle.cholesky_solve,
        lambda factor, b: torch.linalg.solve(covariance(factor), b),
        (0, 1),
    ),
    "cholesky_inverse": in_float(
        lambda: (factors(2, 4, 4),), heddle.cholesky_inverse, lambda factor: covariance(factor).inverse(), (0,)
    ),
    "log_determinant": in_float(
        lambda: (factors(2, 4, 4),), heddle.cholesky_log_determinant, lambda factor: covariance(factor).logdet(), (0,)
    ),
}


def mixture(*leading):
    return normal(*leading, 3), normal(2).softmax(0), normal(2, 3) / 2, factors(2, 3, 3)


def plain_responsibilities(*given):
    terms = plain.mixture_terms(*given)
    return flat([terms.softmax(-1), terms.logsumexp(-1)])


MIXTURE = {
    "mixture": in_float(
        lambda: mixture(2, 3),
        heddle.mixture_log_likelihood,
        lambda *given: plain.mixture_terms(*given).logsumexp(-1),
        (0, 1, 2, 3),
    ),
    "diagonal_mixture": in_float(
        lambda: (*mixture(2, 3)[:3], normal(2, 3).abs() + 0.5),
        heddle.mixture_log_likelihood,
        lambda *given: plain.mixture_terms(*given[:3], given[3].diag_embed()).logsumexp(-1),
        (0, 1, 2, 3),
    ),
    "responsibilities": in_float(
        lambda: mixture(5),
        lambda *given: flat(heddle.mixture_responsibilities(*given)),
        plain_responsibilities,
        (0, 1, 2, 3),
    ),
    "em_step": in_float(
        lambda: (*mixture(40), normal(40).abs()),
        lambda *given: flat(heddle.mixture_em_step(*given, regularization=0.1)),
        lambda *given: flat(plain.em_step(*given, 0.1)),
        (),
    ),
}


def two_sets(ours, theirs, dimensions=3):
    return Case(lambda: (normal(2, 4, dimensions), normal(5, dimensions)), ours, theirs, (0, 1), True, "float32")


def metric(theirs, *name, dimensions=3, **options):
    return two_sets(lambda p, q: heddle.pairwise_distance(p, q, *name, **options), theirs, dimensions)


def neighbors(theirs, *name, **options):
    return two_sets(
        lambda p, q: heddle.nearest_neighbors(p, q, 3, *name, **options)[0],
        lambda p, q: theirs(p, q).sort().values[..., :3],
    )


def centred(x):
    return x - x.mean(-1, keepdim=True)


EDGES = [[3, 0, 0], [1, 2.5, 0], [-0.5, 1, 2.75]]
DISTANCES = {
    "euclidean": metric(plain.distances),
    "euclidean_with_eps": Case(
        lambda: (normal(5, 4),),
        lambda p: heddle.pairwise_distance(p, p, eps=0.1),
        lambda p: plain.distances(p, p, 0.1),
        (0,),
        autocast="float32",
    ),
    "squared_euclidean": metric(lambda p, q: plain.gaps(p, q).square().sum(-1), "squared_euclidean"),
    "manhattan": metric(lambda p, q: plain.gaps(p, q).abs().sum(-1), "manhattan"),
    "chebyshev": metric(lambda p, q: plain.gaps(p, q).abs().amax(-1), "chebyshev"),
    "minkowski": metric(lambda p, q: plain.gaps(p, q).abs().pow(3).sum(-1) ** (1 / 3), "minkowski", power=3),
    "hamming": two_sets(
        lambda p, q: heddle.pairwise_distance(p.floor(), q.floor(), "hamming"),
        lambda p, q: plain.gaps(p.floor(), q.floor()).sign().abs().mean(-1),
    ),
    "inner_product": metric(lambda p, q: p @ q.mT, "inner_product"),
    "cosine": metric(plain.cosine_distances, "cosine"),
    "correlation": metric(lambda p, q: plain.cosine_distances(centred(p), centred(q)), "correlation", dimensions=5),
    "orthorhombic_box": metric(partial(plain.periodic_distances, edges=[[2, 0], [0, 3]]), dimensions=2, box=(2, 3)),
    "triclinic_box": metric(partial(plain.periodic_distances, edges=EDGES), box=EDGES),
    "neighbors": neighbors(plain.distances),
    "neighbors_by_cosine": neighbors(plain.cosine_distances, "cosine"),
    "neighbors_in_a_box": neighbors(partial(plain.periodic_distances, edges=EDGES), box=EDGES),
    "greatest_products": two_sets(
        lambda p, q: heddle.nearest_neighbors(p, q, 3, "inner_product", largest=True)[0],
        lambda p, q: (p @ q.mT).topk(3).values,
    ),
    "neighbors_but_self": neighbors(
        lambda p, q: plain.distances(p, q).masked_fill(torch.eye(4, 5, dtype=torch.bool, device=p.device), math.inf),
        exclude_self=True,
    ),
    "pairwise_logsumexp": Case(
        lambda: (normal(4, 3), normal(5, 3), normal(2, 5)),
        lambda p, q, bias: heddle.pairwise_logsumexp(p, q, 0.3, bias),
        lambda p, q, bias: (bias[:, None] - 0.3 * plain.gaps(p, q).square().sum(-1)).logsumexp(-1),
        (0, 1, 2),
        autocast="float32",
    ),
    "pairwise_gaussian": Case(
        lambda: (normal(4, 3), normal(5, 3), normal(5, 6), normal(2, 5)),
        lambda p, q, values, bias: heddle.pairwise_gaussian(p, q, values, 0.3, bias),
        lambda p, q, values, bias: (bias[:, None] - 0.3 * plain.gaps(p, q).square().sum(-1)).exp() @ values,
        (0, 1, 2, 3),
        autocast="float32",
    ),
    "neighbors_in_segments": Case(
        lambda: (normal(4, 3), normal(7, 3), torch.tensor([0, 1, 4]), torch.tensor([0, 4, 7])),
        lambda p, q, *offsets: heddle.nearest_neighbors(p, q, 2, segments=offsets)[0],
        lambda p, q, *_: torch.cat(
            [plain.distances(p[:1], q[:4]).sort().values[:, :2], plain.distances(p[1:], q[4:]).sort().values[:, :2]]
        ),
        (0, 1),
        autocast="float32",
        has_batches=False,
    ),
}


def smooth_term(displacements):
    """It is 0 at the cutoff of 2, so that it does not matter on which side a pair falls."""
    return (1 - displacements.square().sum(-1, keepdim=True) / 4).clamp(min=0) ** 3 * (1 + displacements)


def sums_over_edges(x, cell, batch=None):
    edge_index, displacements, _ = heddle.radius_graph(x, 2, batch, cell=cell, max_edges=2000, geometry=True)
    return heddle.scatter_add(smooth_term(displacements).to(x.dtype), edge_index[1], 0, len(x), skip_negative=True)


def sums_over_images(x, cell):
    shifts = torch.cartesian_prod(*[torch.arange(-5, 6)] * 2).to(x.dtype)
    return smooth_term(x[None, :, None] - x[:, None, None] + shifts @ cell).sum((1, 2)) - 1


def square_cells(*sets):
    return 2 * torch.eye(2) + torch.rand(*sets, 2, 2, dtype=torch.float64) / 4


SPATIAL = {
    "radius_graph": Case(
        lambda: (normal(5, 2).tanh(), square_cells()), sums_over_edges, sums_over_images, (0, 1), has_batches=False
    ),
    "radius_graph_of_sets": Case(
        lambda: (normal(5, 2).tanh(), square_cells(3), torch.tensor([0, 0, 2, 2, 2])),
        sums_over_edges,
        lambda x, cells, _: torch.cat([sums_over_images(x[:2], cells[0]), sums_over_images(x[2:], cells[2])]),
        (0, 1),
        has_batches=False,
    ),
}


def gated_layer(ours, theirs, activation, **options):
    """Each of `ours` and `theirs` makes a norm from gamma and beta."""

    def fused(x, gamma, beta, w, b, w_gate, mask):
        return heddle.gated_linear(x, ours(gamma, beta), (w, b), w_gate, mask, activation=activation, **options)

    def unfused(x, gamma, beta, w, b, w_gate, mask):
        n = theirs(x, gamma, beta)
        return functional.linear(n, w, b) * getattr(functional, activation)(n @ w_gate.T) * mask[..., None]

    def make():
        return normal(2, 3, 8), normal(8), normal(8), normal(8, 8) / 3, normal(8), normal(8, 8) / 3, normal(3) > -0.5

    return Case(make, fused, unfused, (0, 1, 3, 4, 5), autocast="narrow")


def triangle(z, gamma, w, w_out, mask, **options):
    layers = {"norm_in": heddle.LayerNormWeights(gamma, gamma), "norm_out": heddle.RMSNormWeights(None, 1e-1)}
    layers |= {"a": w, "a_gate": w, "b": w_out, "b_gate": (w, gamma), "out": w_out, "out_gate": w}
    return heddle.triangle_update(z, layers, "outgoing", mask, **options)


def plain_triangle(z, gamma, w, w_out, mask):
    n = functional.layer_norm(z, gamma.shape, gamma, gamma)
    a, b = functional.silu(n @ w.T), n @ w_out.T * (n @ w.T + gamma).sigmoid()
    o = torch.einsum("...ikc,...jkc->...ijc", a * mask[..., None], b * mask[..., None])
    return functional.rms_norm(o, (8,), None, 1e-1) @ w_out.T * (n @ w.T).sigmoid()


LAYERS = {
    "gated_linear": gated_layer(
        heddle.LayerNormWeights, lambda x, gamma, beta: functional.layer_norm(x, (8,), gamma, beta), "sigmoid"
    ),
    "swiglu": gated_layer(
        lambda gamma, _: heddle.RMSNormWeights(gamma),
        lambda x, gamma, _: functional.rms_norm(x, (8,), gamma, 1e-5),
        "silu",
    ),
    "gated_linear_saving": gated_layer(
        heddle.LayerNormWeights,
        lambda x, gamma, beta: functional.layer_norm(x, (8,), gamma, beta),
        "silu",
        recompute=False,
    ),
    "geglu": gated_layer(
        lambda gamma, _: heddle.LayerNormWeights(None, gamma),
        lambda x, gamma, _: functional.layer_norm(x, (8,)) + gamma,
        "gelu",
    ),
    "triangle_update": Case(
        lambda: (normal(2, 1, 3, 3, 8), normal(8), normal(8, 8) / 3, normal(8, 8) / 3, normal(3, 3).sigmoid()),
        triangle,
        plain_triangle,
        (0, 1, 2, 3, 4),
        autocast="narrow",
    ),
    # Without the mask's gradient, it takes the library's own backward pass.
    "triangle_update_saving": Case(
        lambda: (normal(2, 1, 3, 3, 8), normal(8), normal(8, 8) / 3, normal(8, 8) / 3, normal(3, 3).sigmoid()),
        lambda *given: triangle(*given, recompute=False),
        plain_triangle,
        (0, 1, 2, 3),
        autocast="narrow",
    ),
}

CASES = GATHER | SOFTMAX | SPARSE | CHOLESKY | MIXTURE | DISTANCES | SPATIAL | LAYERS
DIFFERENTIABLE = [name for name, case in CASES.items() if case.differentiable]
