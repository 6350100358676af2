import numpy
import pytest
import torch
from torch import nn

import heddle_torch as heddle


def read_pattern(path):
    size, *entries = numpy.loadtxt(path, comments="%", usecols=(0, 1), dtype=int).tolist()
    matrix = torch.zeros(size)
    matrix[tuple(torch.tensor(entries).T - 1)] = 1
    return matrix


def train(aggregate, x, labels, known):
    """The accuracy on the other nodes of a two-layer GCN, which always starts from the same weights."""
    torch.manual_seed(0)
    first, second = nn.Linear(x.shape[1], 16, bias=False), nn.Linear(16, 7, bias=False)
    optimizer = torch.optim.Adam([first.weight, second.weight], lr=0.01, weight_decay=5e-4)
    for _ in range(100):
        optimizer.zero_grad()
        scores = aggregate(second(aggregate(first(x)).relu()))
        nn.functional.cross_entropy(scores[known], labels[known]).backward()
        optimizer.step()
    return (scores.argmax(1) == labels)[~known].float().mean().item()


@pytest.fixture
def cora(device, data_file):
    """The citations in both directions, the words, the labels, and 20 nodes of each class to learn from."""
    cites = read_pattern(data_file("graphs/cora_adj.mtx"))
    words = read_pattern(data_file("graphs/cora_features.mtx"))
    labels = torch.tensor(numpy.loadtxt(data_file("graphs/cora_labels.tsv"), usecols=1, dtype=int))
    classes = nn.functional.one_hot(labels)
    return cites + cites.T, words / words.sum(1, keepdim=True), labels, (classes.cumsum(0) * classes).sum(1) <= 20


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATConv", "GATv2Conv"])
def test_a_layer_learns_cora(cora, name):
    cites, x, labels, known = cora
    edges, layer = cites.nonzero().T, getattr(heddle.nn, name)
    if name.startswith("GAT"):
        model = nn.ModuleList([layer(x.shape[1], 8, heads=8, dropout=0.6), layer(64, 7, dropout=0.6)])
    else:
        model = nn.ModuleList([layer(x.shape[1], 16), layer(16, 7)])

    def classify():
        return model[1](nn.functional.dropout(nn.functional.elu(model[0](x, edges)), 0.5, model.training), edges)

    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(80):
        optimizer.zero_grad()
        nn.functional.cross_entropy(classify()[known], labels[known]).backward()
        optimizer.step()
    model.eval()
    accuracy = (classify().argmax(1) == labels)[~known].float().mean().item()
    print(f"accuracy of {name}: {accuracy:.4f}")
    assert accuracy > 0.75


def test_a_gcn_learns_cora_as_in_plain_pytorch(cora):
    cites, x, labels, known = cora
    links = (cites + torch.eye(len(cites))).clamp(max=1)
    degrees = links.sum(1)
    graph = heddle.Graph(cites.nonzero().T, len(links), self_loops=True)
    normalised = (links / (degrees[:, None] * degrees).sqrt()).to_sparse()
    ours = train(graph.gcn_aggregate, x, labels, known)
    theirs = train(lambda h: normalised @ h, x, labels, known)
    print(f"accuracy: {ours:.4f}, and {theirs:.4f} in plain PyTorch")
    assert theirs > 0.75
    assert abs(ours - theirs) <= 0.01
