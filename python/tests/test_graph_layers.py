"""The graph convolutions, beside PyG's."""

import gc
import weakref

import pytest
import torch
import torch_geometric.nn as pyg
from cases import normal
from conftest import calls_of
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import heddle_torch as heddle

NODES, EDGES = 30, 140
ATTENTION_OPTIONS = [
    {},
    {"heads": 3},
    {"heads": 2, "concat": False, "negative_slope": 0.05, "bias": False},
    {"heads": 2, "add_self_loops": False, "residual": True},
]
LAYERS = [
    *(
        ("GCNConv", each)
        for each in ({}, {"improved": True}, {"add_self_loops": False}, {"normalize": False, "bias": False})
    ),
    *(("SAGEConv", {"aggr": each}) for each in ("mean", "add", "max", "min")),
    ("SAGEConv", {"normalize": True, "root_weight": False, "project": True}),
    *((name, each) for name in ("GATConv", "GATv2Conv") for each in ATTENTION_OPTIONS),
    ("GATv2Conv", {"heads": 2, "share_weights": True}),
]


def random_edges(sources=NODES, targets=NODES, count=EDGES):
    """With one loop on each of some nodes, and targets that have no edge."""
    edges = torch.stack([torch.randint(sources, (count,)), torch.randint(targets - 3, (count,))])
    edges[0] = torch.where(edges[0] == edges[1], (edges[0] + 1) % sources, edges[0])
    edges[:, :5] = torch.arange(5)
    return edges


def pair_of(name, in_channels=6, **options):
    ours, theirs = (getattr(module, name)(in_channels, 4, **options).double() for module in (heddle.nn, pyg))
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def assert_alike(ours, theirs, inputs, run):
    """Compares what run(layer) gives, and the gradients of the inputs and the parameters."""
    found, expected = run(ours), run(theirs)
    assert_close(found, expected)
    grad, names = torch.randn_like(found), [name for name, _ in theirs.named_parameters()]
    gradients = [
        torch.autograd.grad(y, [*inputs, *map(layer.get_parameter, names)], grad, materialize_grads=True)
        for y, layer in ((found, ours), (expected, theirs))
    ]
    assert_close(*gradients)


@pytest.mark.parametrize("count", [EDGES, 20000])
@pytest.mark.parametrize(("name", "options"), LAYERS, ids=str)
def test_outputs_and_gradients_are_pygs(device, name, options, count):
    nodes = count // 5
    x, edges = normal(nodes, 6).requires_grad_(), random_edges(nodes, nodes, count)
    if options.get("aggr") in ("max", "min"):  # PyG shares a gradient among edges that tie
        edges = edges.unique(dim=1)
    assert_alike(*pair_of(name, **options), [x], lambda layer: layer(x, edges))


@pytest.mark.parametrize("self_loops", [False, True])
@pytest.mark.parametrize("name", ["GCNConv", "GATConv", "GATv2Conv"])
def test_a_graph_stands_for_its_edges(device, name, self_loops):
    ours, theirs = pair_of(name)
    x, edges = normal(NODES, 6), random_edges()
    assert_close(ours(x, heddle.Graph(edges, NODES, self_loops=self_loops)), theirs(x, edges))
    assert_close(ours(x, edges.int()), theirs(x, edges))


@pytest.mark.parametrize("options", [options for name, options in LAYERS if name == "GCNConv"], ids=str)
def test_gcn_takes_weights_and_leading_axes(device, options):
    x, edges = normal(2, NODES, 6).requires_grad_(), random_edges()
    weights = (normal(EDGES).abs() + 0.1).requires_grad_()
    ours, theirs = pair_of("GCNConv", **options)
    assert_alike(ours, theirs, [x, weights], lambda layer: layer(x, edges, weights))
    assert_alike(ours, theirs, [x], lambda layer: layer(x, edges))


@pytest.mark.parametrize("fill_value", ["mean", "add", "max", "min", "mul", 0.5])
@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv"])
def test_attention_takes_edge_features(device, name, fill_value):
    x, edges, features = normal(NODES, 6).requires_grad_(), random_edges(), normal(EDGES, 3).requires_grad_()
    layers = pair_of(name, heads=2, edge_dim=3, fill_value=fill_value)
    assert_alike(*layers, [x, features], lambda layer: layer(x, edges, features))


@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv"])
def test_attention_returns_its_weights(device, name):
    x, edges = normal(NODES, 6), random_edges()
    assert_close(*(layer(x, edges, return_attention_weights=True) for layer in pair_of(name, heads=2)))


@pytest.mark.parametrize("name", ["SAGEConv", "GATConv", "GATv2Conv"])
def test_bipartite_graphs(device, name):
    x, edges = (normal(NODES, 6).requires_grad_(), normal(12, 5).requires_grad_()), random_edges(NODES, 12)
    layers = pair_of(name, (6, 5))
    assert_alike(*layers, x, lambda layer: layer(x, edges))
    if name != "GATv2Conv":
        assert_alike(*layers, x[:1], lambda layer: layer((x[0], None), edges, size=(NODES, 12)))


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATConv", "GATv2Conv"])
def test_layers_start_as_pygs_do_and_may_be_lazy(name):
    x, edges = torch.randn(NODES, 300), random_edges()
    ours, theirs = (getattr(module, name)(-1, 200) for module in (heddle.nn, pyg))
    assert ours(x, edges).shape == theirs(x, edges).shape
    for _ in range(2):
        largest = [{key: each.abs().max() for key, each in layer.state_dict().items()} for layer in (ours, theirs)]
        assert_close(*largest, rtol=0.1, atol=0)
        ours.reset_parameters()


@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv"])
def test_dropout_acts_only_in_training_and_follows_the_seed(device, name):
    ours, theirs = pair_of(name, heads=2, dropout=0.5)
    x, edges = normal(NODES, 6), random_edges()
    runs = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        runs.append(ours(x, edges))
    assert torch.equal(runs[0], runs[1]) and not torch.equal(runs[0], runs[2])
    assert_close(ours.eval()(x, edges), theirs.eval()(x, edges))


@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv"])
def test_attention_saves_no_numbers_for_an_edge(device, name):
    ours, _ = pair_of(name, heads=2, dropout=0.5)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        ours(normal(NODES, 6), random_edges(count=5000))
    assert max(each.numel() for each in saved if each.is_floating_point()) <= NODES * 8


def test_edges_are_sorted_once_until_they_change_and_are_then_let_go(device):
    ours, theirs = pair_of("SAGEConv")
    x, edges = normal(NODES, 6).requires_grad_(), random_edges()

    def sorts():
        return len(calls_of(lambda: ours(x, edges).sum().backward()).get(torch.ops.heddle.coo_to_csr.default, []))

    with torch.inference_mode():
        ours(x, edges)
    assert sorts() == 0
    edges[0, 7:20] = 0
    assert [sorts(), sorts()] == [1, 0]
    assert_close(ours(x, edges), theirs(x, edges))
    watcher = weakref.ref(edges)
    edges = None
    gc.collect()
    assert watcher() is None


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATConv", "GATv2Conv"])
def test_layers_compile_and_autocast(device, name):
    ours, theirs = (layer.float() for layer in pair_of(name))
    x, edges = torch.randn(NODES, 6, requires_grad=True), random_edges()
    graph = heddle.Graph(edges, NODES, self_loops=name != "SAGEConv")
    compiled = torch.compile(ours, backend="aot_eager", fullgraph=True)
    assert_alike(ours, theirs, [x], lambda layer: compiled(x, graph) if layer is ours else layer(x, edges))
    with torch.autocast(device, torch.bfloat16):
        y = ours(x, edges)
    y.sum().backward()
    assert_close(y.float(), theirs(x, edges), rtol=0.05, atol=0.1)


@pytest.mark.parametrize("add_self_loops", [False, True])
@pytest.mark.parametrize(
    ("name", "options"), [("GCNConv", {}), ("GATConv", {"edge_dim": 1}), ("GATv2Conv", {"edge_dim": 1})]
)
def test_a_padded_graph_gives_what_its_edges_do(device, name, options, add_self_loops):
    ours, theirs = pair_of(name, add_self_loops=add_self_loops, **options)
    x, positions = normal(NODES, 6), normal(NODES, 3)
    edges, graph = (
        heddle.radius_graph(positions, 1.0),
        heddle.radius_graph(positions, 1.0, as_graph=True, max_edges=900),
    )
    values = normal(900).abs()
    assert_close(ours(x, graph), theirs(x, edges))
    assert_close(ours(x, graph, values), theirs(x, edges, values[: edges.shape[1]]))


def test_gcn_takes_a_square_bipartite_graph_as_an_ordinary_one(device):
    ours, theirs = pair_of("GCNConv", add_self_loops=False)
    x, edges = normal(NODES, 6), random_edges()
    assert_close(ours(x, heddle.Graph(edges, (NODES, NODES))), theirs(x, edges))


def test_a_trace_does_not_keep_the_remembered_graph():
    ours, theirs = pair_of("SAGEConv")
    x, edges, others = normal(NODES, 6), random_edges(), random_edges()
    ours(x, edges)
    assert_close(make_fx(lambda x, edges: ours(x, edges))(x, edges)(x, others), theirs(x, others))


def test_wrong_arguments_are_named(device):
    x, edges = normal(NODES, 6), random_edges()
    gcn, sage, gat, gatv2 = (pair_of(name)[0] for name in ("GCNConv", "SAGEConv", "GATConv", "GATv2Conv"))
    for call, message in [
        (lambda: gcn(x, edges.T), r"must be \[2, edges\]"),
        (lambda: gcn(x, edges, normal(3)), "edge_weight is .* each of the 140 edges"),
        (lambda: gcn(x, heddle.Graph(edges, NODES + 1)), "does not go with features of 30 sources"),
        (lambda: sage(x, edges, (NODES, 3)), "x has 30 targets"),
        (lambda: gat(x[None].expand(NODES, -1, -1), edges), r"must be \[nodes, channels\]"),
        (lambda: gatv2(x, edges, normal(EDGES, 2)), "edge_dim"),
        (lambda: heddle.nn.SAGEConv(3, 3, "lstm"), "aggr is 'lstm'"),
        (lambda: heddle.nn.GATConv(3, 3, fill_value="median"), "fill_value is 'median'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
