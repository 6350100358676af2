#!/usr/bin/env python3
"""Time a training step of two graph convolutions on a power-law graph, beside the same with PyG's layers."""

import argparse
import statistics
from types import ModuleType

import torch
import torch_geometric.nn
from survey.families.sparse import rmat
from torch import Tensor, nn

import heddle_torch

FEATURES, HEADS, CLASSES = 128, 8, 40


def layers_of(library: ModuleType, name: str) -> nn.ModuleList:
    layer = getattr(library, name)
    first = layer(FEATURES, FEATURES // HEADS, HEADS) if name.startswith("GAT") else layer(FEATURES, FEATURES)
    return nn.ModuleList([first, layer(FEATURES, CLASSES)])


def measure(
    layers: nn.ModuleList, x: Tensor, labels: Tensor, edges: Tensor, are_new: bool = False
) -> tuple[float, float]:
    """The median milliseconds of a step, and the most megabytes that are in use, the inputs included."""
    optimizer = torch.optim.Adam(layers.parameters())
    times = []
    torch.cuda.reset_peak_memory_stats()
    edge_index = edges.cuda()  # whose sorted graph goes when it does
    for _ in range(12):
        edge_index = edge_index.clone() if are_new else edge_index
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        optimizer.zero_grad()
        scores = layers[1](nn.functional.elu(layers[0](x, edge_index)), edge_index)
        nn.functional.cross_entropy(scores, labels).backward()
        optimizer.step()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop))
    return statistics.median(times[3:]), torch.cuda.max_memory_allocated() / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=200_000)
    parser.add_argument("--edges", type=int, default=3_000_000)
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("it needs a GPU")
    torch.set_default_device("cuda")
    torch.manual_seed(0)
    x, labels = torch.randn(arguments.nodes, FEATURES), torch.randint(CLASSES, (arguments.nodes,))
    edges = rmat(arguments.edges, arguments.nodes).long().cpu()
    print("| Layer | Heddle ms | With new edges at each step | PyG ms | Heddle MB | PyG MB |")
    print("| --- | --: | --: | --: | --: | --: |")
    for name in ("GCNConv", "SAGEConv", "GATConv", "GATv2Conv"):
        theirs, their_memory = measure(layers_of(torch_geometric.nn, name), x, labels, edges)
        sorting, _ = measure(layers_of(heddle_torch.nn, name), x, labels, edges, are_new=True)
        ours, our_memory = measure(layers_of(heddle_torch.nn, name), x, labels, edges)
        print(f"| `{name}` | {ours:.1f} | {sorting:.1f} | {theirs:.1f} | {our_memory:.0f} | {their_memory:.0f} |")


if __name__ == "__main__":
    main()
