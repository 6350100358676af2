"""The backward passes of nearest_neighbors, and of pairwise_distance for 16-bit points."""

import plain
import pytest
import torch
from conftest import calls_of
from torch.testing import assert_close

import heddle_torch as heddle

NARROW = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
METRICS = {
    "euclidean": {},
    "softened": {"eps": 0.5},
    "minkowski": {"metric": "minkowski", "power": 3.0},
    "box": {"box": (1, 2, 3)},
    **{
        name: {"metric": name}
        for name in ("squared_euclidean", "manhattan", "chebyshev", "inner_product", "cosine", "correlation")
    },
}


def points(*shape, dtype=torch.float32, size=1.0):
    return (size * (2 * torch.rand(shape) - 1)).to(dtype).requires_grad_()


def nearest(p, q):
    return heddle.nearest_neighbors(p, q, 4)[0]


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", METRICS)
def test_the_neighbors_backward_pass_agrees_with_the_plain_form(device, name, dtype):
    dimensions = 3 if name == "box" else 21
    p, q = points(2, 150, dimensions, dtype=dtype), points(2, 9, dimensions, dtype=dtype)
    distances, indices = heddle.nearest_neighbors(p, q, 11, **METRICS[name])
    # Each point of q is a neighbour of each of p, so double gives the same pairs, but perhaps in another order.
    exact, order = heddle.nearest_neighbors(p.double(), q.double(), 11, **METRICS[name])
    of_columns = torch.randn(2, 150, 10).to(dtype)
    found = torch.autograd.grad(distances, (p, q), of_columns.gather(-1, indices + 1))
    expected = torch.autograd.grad(exact, (p, q), of_columns.gather(-1, order + 1).double(), create_graph=True)
    assert_close(found, expected, rtol=2 * torch.finfo(dtype).eps, atol=1e-10 if dtype == torch.float64 else 1e-4)


def test_the_neighbors_backward_pass_is_one_operator(device):
    p, q = points(30, 5), points(20, 5)
    total = nearest(p, q).sum()
    assert [op.name() for op in calls_of(total.backward)] == ["heddle::nearest_neighbors_backward"]


@pytest.mark.parametrize("call", [nearest, heddle.pairwise_distance], ids=["neighbors", "matrix"])
@pytest.mark.parametrize("place", [0, 1])
def test_one_gradient_alone_is_the_same(device, call, place):
    both = points(3, 30, 5, dtype=torch.float16), points(20, 5, dtype=torch.float16)
    alone = [each if at == place else each.detach() for at, each in enumerate(both)]
    (found,) = torch.autograd.grad(call(*alone).sum(), alone[place])
    assert torch.equal(found, torch.autograd.grad(call(*both).sum(), both)[place])


@NARROW
@pytest.mark.parametrize("size", [2e-7, 1.0, 6e4], ids=["subnormal", "plain", "overflowing"])
@pytest.mark.parametrize("dimensions", [3, 80])
@pytest.mark.parametrize("takes_neighbors", [False, True], ids=["matrix", "neighbors"])
def test_rounded_distances_do_not_show_in_16_bit_gradients(device, takes_neighbors, dimensions, size, dtype):
    p, q = points(70, dimensions, dtype=dtype, size=size), points(90, dimensions, dtype=dtype, size=size)
    exact = torch.linalg.vector_norm(plain.gaps(p.double(), q.double()), dim=-1)
    if takes_neighbors:
        distances, indices = heddle.nearest_neighbors(p, q, 16)
        exact = exact.gather(-1, indices)
    else:
        distances = heddle.pairwise_distance(p, q)
    grad = torch.randn_like(distances)
    assert_close(torch.autograd.grad(distances, (p, q), grad), torch.autograd.grad(exact, (p, q), grad.double()))


@NARROW
@pytest.mark.parametrize("shape", [(), (7, 1), (2, 1, 9)], ids=str)
def test_16_bit_distances_take_a_broadcast_gradient(device, shape, dtype):
    p, q = points(2, 7, 4, dtype=dtype), points(2, 9, 4, dtype=dtype)
    distances = heddle.pairwise_distance(p, q, eps=0.1)
    grad = torch.randn(shape, dtype=dtype).expand(2, 7, 9)
    found = torch.autograd.grad(distances, (p, q), grad, retain_graph=True)
    assert_close(found, torch.autograd.grad(distances, (p, q), grad.contiguous()))
