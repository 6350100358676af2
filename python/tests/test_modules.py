"""Four KernelBench problems, each at its own size and at sizes 15% off, and the feed-forward layers."""

import plain
import pytest
import torch
from torch.testing import assert_close

import heddle_torch as heddle


@pytest.fixture(params=[0.85, 1, 1.15])
def scaled(request):
    return lambda *sizes: [round(size * request.param) for size in sizes]


@torch.no_grad()
def check_drop_in(ours, theirs, *inputs):
    ours.load_state_dict(theirs.state_dict())
    assert_close(ours(*inputs), theirs(*inputs), rtol=1e-4, atol=1e-4)


def test_permutation(device, scaled):
    rows, columns = scaled(10, 36)
    check_drop_in(heddle.nn.Permute(columns), plain.Permute(columns), torch.randn(rows, columns))


def test_gcn_aggregation(device, scaled):
    nodes, degree, features = scaled(640, 16, 80)
    offsets, columns = plain.random_graph(nodes, nodes, degree, torch.int32)
    inputs = offsets, columns, torch.randn(nodes, features), offsets.diff().float()
    check_drop_in(heddle.nn.GCNAggregation(), plain.GCNAggregation(), *inputs)


@pytest.mark.parametrize("sizes", [(32, 64, 32), (33, 64, 40)])
def test_incoming_triangle_update(device, scaled, sizes):
    n, channels, hidden = scaled(*sizes)
    ours = heddle.nn.TriangleUpdate(channels, hidden, "incoming", gate_on_raw_input=True)
    theirs = plain.TriangleUpdate(channels, hidden, "incoming", gate_on_raw_input=True)
    check_drop_in(ours, theirs, torch.randn(2, n, n, channels), (torch.rand(2, n, n) > 0.2).float())


def test_pairwise_distance(device, scaled):
    batch, points = scaled(8, 512)
    check_drop_in(heddle.nn.PairwiseDistance(eps=1e-8), plain.PairwiseDistance(), torch.randn(batch, points, 3))


def check_training_step(ours, theirs, x):
    found, expected = ours(x), theirs(x)
    grad = torch.randn_like(found)
    inputs = [x, *ours.parameters()]
    assert_close(found, expected, rtol=1e-4, atol=1e-4)
    assert_close(
        torch.autograd.grad(found, inputs, grad), torch.autograd.grad(expected, inputs, grad), rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("recompute", [False, True])
def test_transition(device, recompute):
    layer = heddle.nn.Transition(20, 2, recompute=recompute)

    def unfused(x):
        n = layer.norm(x)
        return layer.out(torch.nn.functional.silu(layer.gate(n)) * layer.value(n))

    check_training_step(layer, unfused, torch.randn(3, 9, 20, requires_grad=True))


@pytest.mark.parametrize("eps", [None, 1e-6])
def test_swiglu_has_llamas_parameters(device, eps):
    layer = heddle.nn.SwiGLU(24, 70, eps=eps)
    assert set(layer.state_dict()) - {"norm.weight"} == {"gate_proj.weight", "up_proj.weight", "down_proj.weight"}

    def unfused(x):
        n = layer.norm(x)
        return layer.down_proj(torch.nn.functional.silu(layer.gate_proj(n)) * layer.up_proj(n))

    check_training_step(layer, unfused, torch.randn(2, 5, 24, requires_grad=True))
