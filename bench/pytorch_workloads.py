"""heddle_bench's main workloads, each in Heddle, in eager PyTorch, and as torch.compile does best."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

import heddle_torch as heddle


@dataclass(frozen=True)
class Problem:
    """Three ways to one result. Preprocessing is done beforehand, for all of them."""

    heddle: Callable[[], Tensor]
    eager: Callable[[], Tensor]
    to_compile: Callable[[], Tensor] | None = None  # if another spelling compiles better
    tolerance: float = 1e-4  # on the norm of the difference, over that of the result


def gather(rows: int, columns: int, axis: int, dtype: torch.dtype = torch.float32) -> Problem:
    x = torch.randn(rows, columns, dtype=dtype)
    index = torch.randperm(x.shape[axis])
    return Problem(lambda: heddle.gather(x, index, axis), lambda: x.index_select(axis, index), tolerance=0)


def logsumexp(rows: int, columns: int, axis: int) -> Problem:
    x = torch.randn(rows, columns)
    return Problem(lambda: heddle.logsumexp(x, axis), lambda: x.logsumexp(axis))


def rmat_edges(nodes: int, draws: int) -> Tensor:
    """Each edge picks a quadrant at every level, with odds of 57, 19, 19 and 5. Node numbers are scrambled."""
    rows = torch.zeros(draws, dtype=torch.int64)
    columns = torch.zeros_like(rows)
    for _ in range(nodes.bit_length() - 1):
        quadrant = torch.bucketize(torch.rand(draws), torch.tensor([0.57, 0.76, 0.95]))
        rows, columns = 2 * rows + quadrant // 2, 2 * columns + quadrant % 2
    scrambled = torch.randperm(nodes)
    return scrambled[rows] * nodes + scrambled[columns]


def spmm(nodes: int, draws: int, features: int, skewed: bool = True) -> Problem:
    keys = (rmat_edges(nodes, nodes * draws) if skewed else torch.randint(nodes**2, (nodes * draws,))).unique()
    rows, columns = (keys // nodes).int(), (keys % nodes).int()
    offsets = torch.searchsorted(keys, torch.arange(nodes + 1) * nodes).int()
    values, x = torch.rand(len(keys)), torch.randn(nodes, features)
    matrix = torch.sparse_csr_tensor(offsets, columns, values, (nodes, nodes), check_invariants=False)
    return Problem(
        lambda: heddle.spmm(offsets, columns, x, values),
        lambda: matrix @ x,
        # torch.compile takes no sparse tensors.
        lambda: torch.zeros_like(x).index_add_(0, rows, x[columns] * values[:, None]),
    )


def positive_definite(count: int, order: int, dtype: torch.dtype = torch.float32) -> Tensor:
    noise = torch.rand(count, order, order, dtype=dtype) / order
    return noise + noise.mT + 2 * torch.eye(order)


def cholesky(count: int, order: int, dtype: torch.dtype = torch.float32) -> Problem:
    a = positive_definite(count, order, dtype)
    return Problem(lambda: heddle.cholesky(a)[0], lambda: torch.linalg.cholesky_ex(a)[0])


def mixture(count: int, components: int, dimensions: int) -> Problem:
    points, means = torch.randn(count, dimensions), torch.randn(components, dimensions)
    weights = torch.randn(components).softmax(0)
    factors = torch.linalg.cholesky(positive_definite(components, dimensions)).contiguous()
    inverses = factors.inverse().contiguous()
    constants = weights.log() - factors.diagonal(0, 1, 2).log().sum(1) - dimensions * math.log(2 * math.pi) / 2

    def from_whitened(z: Tensor) -> Tensor:
        return (constants[:, None] - z.square().sum(2) / 2).logsumexp(0)

    def by_products() -> Tensor:
        return from_whitened((points - means[:, None]) @ inverses.mT)

    def by_elements() -> Tensor:
        return from_whitened(((points - means[:, None])[:, :, None] * inverses[:, None]).sum(3))

    return Problem(
        lambda: heddle.mixture_log_likelihood(points, weights, means, factors),
        by_products,
        by_elements if dimensions < 8 else None,
    )


def distances(*shape: int, manhattan: bool = False) -> Problem:
    p = torch.randn(shape)
    q = p if shape[-1] == 3 else torch.randn(shape)

    def direct() -> Tensor:
        gaps = p[..., :, None, :] - q[..., None, :, :]
        return gaps.abs().sum(-1) if manhattan else gaps.square().sum(-1).sqrt()

    return Problem(
        lambda: heddle.pairwise_distance(p, q, "manhattan" if manhattan else "euclidean"),
        lambda: torch.cdist(p, q, 1 if manhattan else 2),
        direct if manhattan or shape[-1] == 3 else None,
    )


def gated_linear(rows: int, inputs: int, outputs: int = 256) -> Problem:
    x, mask = torch.randn(rows, inputs, dtype=torch.bfloat16), torch.rand(rows) > 0.1
    norm = nn.LayerNorm(inputs).bfloat16()
    value, gate = nn.Linear(inputs, outputs).bfloat16(), nn.Linear(inputs, outputs).bfloat16()

    def plain() -> Tensor:
        n = norm(x)
        return value(n) * gate(n).sigmoid() * mask[:, None]

    return Problem(lambda: heddle.gated_linear(x, norm, value, gate, mask), plain, tolerance=2**-6)


def triangle_update(n: int, channels: int = 128) -> Problem:
    z, mask = torch.randn(1, n, n, channels, dtype=torch.bfloat16), torch.rand(1, n, n) > 0.1
    layers = heddle.nn.TriangleUpdate(channels, 128, "incoming").bfloat16()

    def plain() -> Tensor:
        normed = layers.norm_in(z)
        a = layers.a(normed) * layers.a_gate(normed).sigmoid() * mask[..., None]
        b = layers.b(normed) * layers.b_gate(normed).sigmoid() * mask[..., None]
        return layers.out(layers.norm_out(torch.einsum("bkic,bkjc->bijc", a, b))) * layers.out_gate(normed).sigmoid()

    return Problem(lambda: layers(z, mask), plain, tolerance=2**-5)


WORKLOADS: dict[str, Callable[[], Problem]] = {
    "gather/tiny": partial(gather, 10, 36, 1),
    "gather/narrow": partial(gather, 4194304, 36, 1),
    "gather/medium": partial(gather, 65536, 1024, 1),
    "gather/wide": partial(gather, 2048, 32768, 1),
    "gather/bf16": partial(gather, 32768, 4096, 1, torch.bfloat16),
    "gather/rows128": partial(gather, 1048576, 128, 0),
    "gather/rows16": partial(gather, 8388608, 16, 0),
    "logsumexp/narrow": partial(logsumexp, 8388608, 16, 1),
    "logsumexp/medium": partial(logsumexp, 131072, 1000, 1),
    "logsumexp/wide": partial(logsumexp, 1024, 131072, 1),
    "logsumexp/few": partial(logsumexp, 4, 33554432, 1),
    "logsumexp/columns": partial(logsumexp, 131072, 1000, 0),
    "spmm/tiny": partial(spmm, 640, 16, 80, skewed=False),
    "spmm/uniform": partial(spmm, 2**20, 16, 80, skewed=False),
    "spmm/rmat17_f16": partial(spmm, 2**17, 16, 16),
    "spmm/rmat17_f128": partial(spmm, 2**17, 16, 128),
    "spmm/rmat18_dense": partial(spmm, 2**18, 256, 128),
    **{f"spmm/rmat21_f{features}": partial(spmm, 2**21, 32, features) for features in (47, 64, 256)},
    **{f"cholesky/{order}": partial(cholesky, 2**26 // order**2, order) for order in (4, 8, 16, 32, 64, 128)},
    **{f"cholesky/{order}_double": partial(cholesky, 2**26 // order**2, order, torch.float64) for order in (8, 32)},
    "gaussian_mixture/d3": partial(mixture, 4194304, 16, 3),
    "gaussian_mixture/d16": partial(mixture, 1048576, 64, 16),
    "gaussian_mixture/d64": partial(mixture, 262144, 32, 64),
    "pairwise_distance/tiny": partial(distances, 8, 512, 3),
    "pairwise_distance/odd": partial(distances, 64, 2047, 3),
    "pairwise_distance/large": partial(distances, 16384, 3),
    "pairwise_distance/d128": partial(distances, 16384, 128),
    "pairwise_distance/manhattan": partial(distances, 8192, 64, manhattan=True),
    "gated_linear/c128": partial(gated_linear, 1048576, 128),
    "gated_linear/c384": partial(gated_linear, 589824, 384),
    **{f"triangle_update/{n}": partial(triangle_update, n) for n in (256, 512, 1024)},
    "triangle_update/768_c384": partial(triangle_update, 768, 384),
}
