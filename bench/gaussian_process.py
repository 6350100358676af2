"""Times a Gaussian process's training step on many small matrices, with Heddle and with stock PyTorch."""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from survey.stopwatch import GpuStopwatch
from torch import Tensor

import heddle_torch as heddle


def ours(covariances: Tensor, values: Tensor) -> Tensor:
    factors = heddle.cholesky(covariances)[0]
    return (values * heddle.cholesky_solve(factors, values)).sum() + heddle.cholesky_log_determinant(factors).sum()


def stock(covariances: Tensor, values: Tensor) -> Tensor:
    """With one triangular solve, which is PyTorch's fastest way."""
    factors = torch.linalg.cholesky_ex(covariances)[0]
    whitened = torch.linalg.solve_triangular(factors, values, upper=False)
    return whitened.square().sum() + 2 * factors.diagonal(0, 1, 2).log().sum()


def step(loss: Callable[[Tensor, Tensor], Tensor], squares: Tensor, values: Tensor, logs: Tensor) -> Tensor:
    """The gradient of the logarithms of a kernel's rate, its variance and the noise."""
    rate, variance, noise = logs.exp()
    covariances = variance * (-rate * squares).exp() + noise * torch.eye(squares.shape[1])
    return torch.autograd.grad(loss(covariances, values), logs)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matrices", type=int, default=16384)
    parser.add_argument("--order", type=int, default=32)
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("no CUDA GPU was found")
    torch.set_default_device("cuda")
    points = torch.randn(arguments.matrices, arguments.order, 3)
    inputs = torch.cdist(points, points).square(), torch.randn(*points.shape[:2], 1), torch.zeros(3, requires_grad=True)
    watch = GpuStopwatch()
    torch.testing.assert_close(step(ours, *inputs), step(stock, *inputs), rtol=1e-3, atol=1)
    for name, loss in {"Heddle": ours, "PyTorch": stock}.items():
        print(f"{name}: {watch(partial(step, loss, *inputs)):.0f} µs")


if __name__ == "__main__":
    main()
