import re
from contextlib import suppress

import plain
import pytest
import torch
from cases import normal
from conftest import ROOT, calls_of
from torch.testing import assert_close

import heddle_torch as heddle


def first_snippet(edge_index, x):
    code = re.search("```python\n(.*?)```", (ROOT / "docs" / "pytorch.md").read_text(), re.DOTALL)[1]
    names = {"edge_index": edge_index, "x": x}
    exec(code, names)
    return names["y"]


def test_the_manuals_first_snippet_is_a_gcn_layer(device):
    edge_index, x = torch.randint(30, (2, 200)), normal(32, 5).requires_grad_()
    found, expected = first_snippet(edge_index, x), plain.gcn_conv(edge_index, x)
    assert_close((found, x.grad), (expected, *torch.autograd.grad(expected.sum(), x)))


def test_the_manuals_first_snippet_equals_pyg(device):
    conv = pytest.importorskip("torch_geometric.nn").GCNConv(5, 5, bias=False).double()
    edge_index, x = torch.randint(30, (2, 200)), normal(32, 5)
    assert_close(first_snippet(edge_index, conv.lin(x)), conv(x, edge_index))


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
def test_values_are_in_the_order_of_edge_index(device, reduce, is_sorted):
    graph = heddle.Graph(torch.stack([torch.randint(9, (30,)), torch.randint(14, (30,))]), (9, 14))
    graph = graph.sorted() if is_sorted else graph
    sources, targets = graph.edge_index
    x, values = normal(9, 3).requires_grad_(), normal(30).requires_grad_()
    found = graph.spmm(x, values, reduce=reduce)
    how = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    terms = x[sources] * values[:, None]
    expected = x.new_zeros(14, 3).scatter_reduce(0, targets[:, None].expand(30, 3), terms, how, include_self=False)
    assert_close(*[(y, torch.autograd.grad(y.square().sum(), (x, values))) for y in (found, expected)])
    assert_close(graph.edge_logsumexp(values), values.new_zeros(14).index_add(0, targets, values.exp()).log())


def test_a_backward_pass_sorts_nothing(device):
    graph, x = heddle.Graph(torch.randint(9, (2, 30)), 9), normal(9, 3).requires_grad_()
    y = graph.spmm(graph.gcn_aggregate(x), graph.edge_softmax(graph.sddmm(x, x)))
    assert {op._opname for op in calls_of(y.sum().backward)} == {
        "spmm",
        "sddmm",
        "gcn_aggregate",
        "edge_softmax_backward",
        "gather",
        "permute_rows",
    }


def test_keeps_degrees_and_moves_between_devices(device):
    graph = heddle.Graph(torch.tensor([[0, 0, 1], [1, 2, 2]], device="cpu"), (2, 3)).to(device)
    assert (graph.in_degrees.tolist(), graph.out_degrees.tolist()) == ([0, 1, 2], [2, 1])
    assert_close(graph.gcn_aggregate(torch.tensor([4.0, 0])), torch.tensor([0, 8**0.5, 2]))
    assert graph.spmm(torch.ones(2), torch.tensor([1.0, 2, 4])).tolist() == [0, 1, 6]


def test_a_graph_may_have_no_edges(device):
    graph, x = heddle.Graph(torch.empty(2, 0, dtype=torch.int64), 3), normal(3, 2).requires_grad_()
    y = graph.spmm(x, graph.edge_softmax(graph.sddmm(x, x)))
    assert not y.any()
    assert not torch.autograd.grad(y.sum(), x)[0].any()


@pytest.mark.parametrize("self_loops", [False, True])
@pytest.mark.parametrize("edge", [(0, 3), (3, 0), (-1, 0), (2**32, 1), (1, 2**32), (3, 3)], ids=str)
def test_a_node_out_of_range_raises(device, edge, self_loops):
    with pytest.raises(RuntimeError, match="is out of range"):
        heddle.Graph(torch.tensor([(0, 1), edge]).T, 3, self_loops=self_loops)
        heddle.synchronize()
    # Each call that was already on its way may report the same edge.
    with suppress(RuntimeError):
        heddle.synchronize()


def test_compiles_with_a_graph(device):
    def layer(graph, x):
        return graph.spmm(graph.gcn_aggregate(x), graph.edge_softmax(graph.sddmm(x, x)))

    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True, dynamic=True)
    for nodes in (9, 14):
        graph, x = heddle.Graph(torch.randint(nodes, (2, 3 * nodes)), nodes), normal(nodes, 3).requires_grad_()
        assert_close(*[(y, torch.autograd.grad(y.sum(), x)) for y in (compiled(graph, x), layer(graph, x))])
