"""Distance matrices, nearest neighbours and kernel sums."""

import torch
from torch import Tensor
from torch.nn import functional

import heddle_torch as heddle

from ..case import EXPONENTIAL, Case, Dice, Family, Problem, Work
from ..tensors import laid_out, sample, share_of_allowed

MOST_NEIGHBORS = 128
CHUNK = 2**28  # pairs that PyTorch holds at once in a reduction
CLOSE = 1e-3  # of a point's length; at that distance, a product in double keeps ten digits


def draw(dice: Dice, call: str) -> tuple[dict[str, int], dict[str, str]]:
    n, m = dice.extent(1, 1e6), dice.extent(1, 1e6)
    extents = {"sets": dice.one_or_extent(1e5), "n": n, "m": m, "dimensions": dice.extent(1, 4096)}
    if call == "nearest_neighbors":
        extents["k"] = dice.extent(1, min(m, MOST_NEIGHBORS))
    has_angles = call != "pairwise_logsumexp" and extents["dimensions"] > 1
    return extents, {"metric": "cosine" if has_angles and dice.random() < 0.25 else "euclidean"}


def work(case: Case) -> Work:
    sets, n, m, dimensions, *k = case.extents.values()
    pairs, size = sets * n * m, case.type.itemsize
    written = pairs * size if case.call == "pairwise_distance" else sets * n * (k[0] * (size + 8) if k else size)
    for_a_pair = 4 + (EXPONENTIAL if case.call == "pairwise_logsumexp" else 0)
    return Work(sets * (n + m) * dimensions * size + written, 2 * pairs * dimensions, pairs * for_a_pair, pairs)


def make_points(case: Case, count: int, centres: Tensor) -> Tensor:
    sets, dimensions = case.extents["sets"], case.extents["dimensions"]
    x = torch.randn(sets, count, dimensions, dtype=torch.promote_types(case.type, torch.float32))
    if case.data == "clusters":
        x = x.mul_(0.05).add_(centres[torch.randint(len(centres), (count,))])
    elif case.data == "a falling spectrum":
        x /= torch.arange(1, dimensions + 1)
    elif case.data == "one far outlier":
        x[:, count // 2] += 1000 / dimensions**0.5
    elif case.data == "2% zero rows":
        x[:, 49::50] = 0
    elif case.data == "sorted along a curve":
        x = x.mul_(0.01).add_((torch.linspace(0, 3, count)[:, None] * centres[0] + centres[1]).sin())
    return laid_out(x, case)


def accurate_distances(p: Tensor, q: Tensor) -> Tensor:
    """cdist by a product, which needs little memory, with the pairs that cancel in it taken from their differences."""
    d = torch.cdist(p, q, compute_mode="use_mm_for_euclid_dist")
    sets, i, j = (d < CLOSE * p.norm(dim=-1, keepdim=True)).nonzero(as_tuple=True)
    return d.index_put((sets, i, j), (p[sets, i] - q[sets, j]).norm(dim=-1))


def build(case: Case) -> Problem:
    sets, n, m, dimensions, *wanted = case.extents.values()
    k = min(*wanted, m, MOST_NEIGHBORS) if wanted else 0
    is_cosine, gamma = case.options["metric"] == "cosine", 1 / dimensions
    centres = torch.randn(32, dimensions)
    p, q = make_points(case, n, centres), make_points(case, m, centres)

    def ours(p: Tensor, q: Tensor) -> Tensor:
        if case.call == "pairwise_logsumexp":
            return heddle.pairwise_logsumexp(p, q, gamma)
        if k:
            return heddle.nearest_neighbors(p, q, k, "cosine" if is_cosine else "euclidean")[0]
        return heddle.pairwise_distance(p, q, "cosine" if is_cosine else "euclidean")

    def reduced(d: Tensor) -> Tensor:
        if case.call == "pairwise_logsumexp":
            return (-gamma * d.square()).logsumexp(-1)
        return d if not k else d.min(-1, keepdim=True)[0] if k == 1 else d.topk(k, largest=False)[0]

    def eager(p: Tensor, q: Tensor) -> Tensor:
        if is_cosine:
            p, q = functional.normalize(p, dim=-1), functional.normalize(q, dim=-1)
        parts = [
            reduced(1 - rows @ q.mT if is_cosine else torch.cdist(rows, q, compute_mode="use_mm_for_euclid_dist"))
            for rows in ([p] if case.call == "pairwise_distance" else p.split(max(CHUNK // (sets * m), 1), 1))
        ]
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]

    def error(y: Tensor) -> float:
        some_sets, some_rows = sample(sets, 4), sample(n, 8)
        these, those = p[some_sets[:, None], some_rows].double(), q[some_sets].double()
        if is_cosine:
            d = 1 - these @ those.mT / (these.norm(dim=-1)[..., None] * those.norm(dim=-1)[:, None])
        else:
            d = torch.cdist(these, those, compute_mode="donot_use_mm_for_euclid_dist")
        expected = reduced(d.where(~d.isnan(), torch.inf) if k else d)
        scale = 1 if is_cosine else expected.abs() + (case.call == "pairwise_logsumexp")
        return share_of_allowed(y[some_sets[:, None], some_rows], expected, scale)

    # Neighbours may tie, and a zero row has no angle.
    is_unique = not k and not (is_cosine and case.data == "2% zero rows")
    return Problem(
        [p, q],
        ours,
        eager,
        error,
        has_unique_gradient=is_unique,
        recomputes=case.call == "pairwise_logsumexp",
        reference=accurate_distances if case.call == "pairwise_distance" and not is_cosine else None,
    )


FAMILY = Family(
    ["pairwise_distance", "nearest_neighbors", "pairwise_logsumexp"],
    draw,
    work,
    build,
    data=["Gaussian", "clusters", "a falling spectrum", "one far outlier", "2% zero rows", "sorted along a curve"],
)
