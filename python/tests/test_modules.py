"""Four KernelBench problems, each at its own size and at sizes 15% off."""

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
