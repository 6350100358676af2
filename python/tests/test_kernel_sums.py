import math

import plain
import pytest
import torch
from torch.testing import assert_close

import heddle_torch as heddle
from heddle_torch import _kernel_sums


def whole(p, q, gamma, bias):
    return (bias.unsqueeze(-2) - gamma * plain.gaps(p, q).square().sum(-1)).logsumexp(-1)


def ours_and_whole(tensors, places=(0, 1, 2)):
    """The gradients of the tensors at `places`, by the library and by the whole matrix in double."""
    p, q, bias = tensors
    trained = [tensors[place].requires_grad_() for place in places]
    y = heddle.pairwise_logsumexp(p, q, 0.2, bias)
    grad = torch.randn_like(y)
    expected = whole(p.double(), q.double(), 0.2, bias.double())
    return torch.autograd.grad(y, trained, grad), torch.autograd.grad(expected, trained, grad.double())


@pytest.mark.parametrize("places", [(0,), (1,), (2,), (0, 1, 2)], ids=str)
@pytest.mark.parametrize("pairs_in_band", [1, 2 * 19 * 5, 2**24])
def test_gradients_do_not_depend_on_the_bands(device, monkeypatch, pairs_in_band, places):
    monkeypatch.setattr(_kernel_sums, "_PAIRS_IN_BAND", pairs_in_band)
    assert_close(*ours_and_whole([torch.randn(2, 23, 3) + 100, torch.randn(19, 3) + 100, torch.randn(2, 19)], places))


@pytest.fixture
def by_moments(monkeypatch):
    monkeypatch.setattr(_kernel_sums, "_FEWEST_PAIRS_FOR_MOMENTS", 0)
    monkeypatch.setattr(_kernel_sums, "_by_bands", None)


@pytest.mark.parametrize("places", [(0,), (1,), (2,), (0, 1, 2)], ids=str)
@pytest.mark.parametrize("dimensions", [1, 3])
def test_gradients_by_moments_hold_far_from_the_origin(device, by_moments, dimensions, places):
    p, q, bias = torch.randn(2, 43, dimensions) + 100, torch.randn(39, dimensions) + 100, torch.randn(2, 39)
    bias[:, 5] = -math.inf
    assert_close(*ours_and_whole([p, q, bias], places))


def test_gradients_by_moments_hold_for_a_far_outlier(device, by_moments):
    p, q = torch.randn(43, 3), torch.randn(39, 3)
    p[7, 0], q[3, 0], q[19, 1] = 1e5, 10, -1e5
    assert_close(*ours_and_whole([p, q, torch.randn(39)]))


@pytest.mark.parametrize(("columns", "dimensions"), [(1, 3), (1, 20), (9, 2), (70, 20)])
def test_the_gaussian_product_and_its_gradients(device, monkeypatch, columns, dimensions):
    monkeypatch.setattr(_kernel_sums, "_FEWEST_PAIRS_FOR_MOMENTS", 0)
    monkeypatch.setattr(_kernel_sums, "_PAIRS_IN_BAND", 2000)
    shapes = (2, 43, dimensions), (2, 39, dimensions), (39, columns), (2, 39)
    tensors = [torch.randn(shape, requires_grad=True) for shape in shapes]
    p, q, values, bias = (x.double() for x in tensors)
    expected = (bias.unsqueeze(-2) - 0.2 * plain.gaps(p, q).square().sum(-1)).exp() @ values
    y = heddle.pairwise_gaussian(*tensors[:3], 0.2, tensors[3])
    grad = torch.randn_like(y)
    found = y, *torch.autograd.grad(y, tensors, grad)
    for ours, theirs in zip(found, (expected, *torch.autograd.grad(expected, tensors, grad.double())), strict=True):
        assert (ours - theirs).norm() < 1e-5 * theirs.norm()


@pytest.mark.parametrize(("n", "m"), [(0, 4), (4, 0)])
def test_an_empty_set_gives_no_gradient(device, n, m):
    found, _ = ours_and_whole([torch.randn(n, 3), torch.randn(m, 3), torch.randn(m)])
    assert_close(found, (torch.zeros(n, 3), torch.zeros(m, 3), torch.zeros(m)))


def test_points_of_no_weight_give_no_gradient(device):
    bias = torch.tensor([[0, -math.inf, 1], [-math.inf] * 3])
    found, expected = ours_and_whole([torch.randn(2, 4, 3), torch.randn(2, 3, 3), bias])
    for ours, theirs in zip(found, expected, strict=True):
        assert_close(ours[0], theirs[0])
        assert not ours[1].any()


def test_gradients_compile_for_changing_sizes(device):
    compiled = torch.compile(heddle.pairwise_logsumexp, backend="aot_eager", fullgraph=True, dynamic=True)
    for n in (7, 12):
        p, q = (torch.randn(count, 3, requires_grad=True) for count in (n, n + 2))
        expected = torch.autograd.grad(whole(p, q, 0.2, torch.zeros(1)).sum(), (p, q))
        assert_close(torch.autograd.grad(compiled(p, q, 0.2).sum(), (p, q)), expected)


def test_the_backward_pass_holds_no_matrix(gpu):
    count = 40_000
    p, q, bias = (torch.randn(count, *rest, requires_grad=True) for rest in ([3], [3], []))
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    heddle.pairwise_logsumexp(p, q, 0.2, bias).sum().backward()
    assert torch.cuda.max_memory_allocated() - before < count**2 * p.itemsize / 10
    assert bias.grad.sum().item() == pytest.approx(count, rel=1e-5)  # each row's shares add up to 1
    last = p[-5:].detach().requires_grad_()
    assert_close(p.grad[-5:], *torch.autograd.grad(whole(last.double(), q.double(), 0.2, bias.double()).sum(), last))
