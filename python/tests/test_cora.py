import numpy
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


def test_a_gcn_learns_cora_as_in_plain_pytorch(device, data_file):
    cites = read_pattern(data_file("graphs/cora_adj.mtx"))
    links = (cites + cites.T + torch.eye(len(cites))).clamp(max=1)
    words = read_pattern(data_file("graphs/cora_features.mtx"))
    x = words / words.sum(1, keepdim=True)
    labels = torch.tensor(numpy.loadtxt(data_file("graphs/cora_labels.tsv"), usecols=1, dtype=int))
    classes = nn.functional.one_hot(labels)
    known = (classes.cumsum(0) * classes).sum(1) <= 20

    degrees = links.sum(1)
    graph = heddle.Graph((cites + cites.T).nonzero().T, len(links), self_loops=True)
    normalised = (links / (degrees[:, None] * degrees).sqrt()).to_sparse()
    ours = train(graph.gcn_aggregate, x, labels, known)
    theirs = train(lambda h: normalised @ h, x, labels, known)
    print(f"accuracy: {ours:.4f}, and {theirs:.4f} in plain PyTorch")
    assert theirs > 0.75
    assert abs(ours - theirs) <= 0.01
