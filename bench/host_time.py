#!/usr/bin/env python3
"""Time tiny calls of the PyTorch package on the host, beside the stock operators that they replace."""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from report import rewrite, table
from torch import Tensor, nn

import heddle_torch as heddle

Call = Callable[[Tensor], Tensor]


def calls() -> dict[str, tuple[Tensor, Call, Call]]:
    """For each, an input, our call and PyTorch's."""
    x, index = torch.randn(32, 32), torch.randperm(32)
    graph = heddle.Graph(torch.randint(32, (2, 128)), 32)
    matrix = torch.sparse_csr_tensor(graph.offsets, graph.columns, torch.ones(128), (32, 32), check_invariants=False)
    square = torch.eye(8).repeat(4, 1, 1)
    norm, value, gate = nn.LayerNorm(32), nn.Linear(32, 32), nn.Linear(32, 32)
    nn.ModuleList([norm, value, gate]).requires_grad_(False)
    return {
        "softmax": (x, lambda x: heddle.softmax(x, 1), lambda x: torch.softmax(x, 1)),
        "logsumexp": (x, lambda x: heddle.logsumexp(x, 1), lambda x: torch.logsumexp(x, 1)),
        "gather": (x, lambda x: heddle.gather(x, index, 1), lambda x: torch.index_select(x, 1, index)),
        "scatter_add": (
            x,
            lambda x: heddle.scatter_add(x, index, 0, 32),
            lambda x: torch.zeros_like(x).index_add_(0, index, x),
        ),
        "spmm": (x, graph.spmm, lambda x: matrix @ x),
        "cholesky": (square, lambda a: heddle.cholesky(a)[0], lambda a: torch.linalg.cholesky_ex(a)[0]),
        "triangular_solve": (
            square,
            lambda a: heddle.triangular_solve(a, square),
            lambda a: torch.linalg.solve_triangular(a, square, upper=False),
        ),
        "pairwise_distance": (x, lambda p: heddle.pairwise_distance(p, x), lambda p: torch.cdist(p, x)),
        "gated_linear": (
            x,
            lambda x: heddle.gated_linear(x, norm, value, gate),
            lambda x: value(n := norm(x)) * gate(n).sigmoid(),
        ),
    }


def in_both_directions(call: Call, x: Tensor) -> Callable[[], object]:
    x, grad = x.detach().requires_grad_(), torch.ones_like(call(x))
    return lambda: torch.autograd.grad(call(x), x, grad)


def host_times(*runs: Callable[[], object], rounds: int = 15, repeats: int = 40) -> list[float]:
    """The least mean time of each, in µs. They take turns, so that a busy spell of the host hits all alike."""

    def mean(run: Callable[[], object]) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            run()
        return 1e6 * (time.perf_counter() - start) / repeats

    return [min(times) for times in zip(*([mean(run) for run in runs] for _ in range(rounds)), strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--page", type=Path, help="rewrite the table in this page too")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("no CUDA GPU was found, and the benchmarks need one")
    with torch.device("cuda"):
        made = calls()
    rows = [["Call", "Heddle µs", "PyTorch µs", "With backward: Heddle µs", "PyTorch µs"], ["---", *["--:"] * 4]]
    for name, (x, *both) in made.items():
        times = host_times(*(partial(call, x) for call in both), *(in_both_directions(call, x) for call in both))
        rows.append([f"`{name}`", *(f"{each:.1f}" if each < 100 else f"{each:.0f}" for each in times)])
    print(table(rows))
    if arguments.page:
        rewrite(arguments.page, {"host": table(rows)})


if __name__ == "__main__":
    main()
