"""Reductions over runs of rows."""

from typing import Literal, get_args

import torch
from torch import Tensor

from ._edge_softmax import edge_logsumexp
from ._sparse import Reducer, reduce_rows, rows_of_edges


def segment_reduce(offsets: Tensor, x: Tensor, *, reduce: Reducer | Literal["logsumexp"] = "sum") -> Tensor:
    """Reduces `x[offsets[r] : offsets[r + 1]]` for each r. An empty run gives 0, or for a logsumexp -inf."""
    if reduce == "logsumexp":
        return edge_logsumexp(offsets, x)
    if reduce not in get_args(Reducer):
        raise ValueError(f"reduce is {reduce!r} but must be 'sum', 'mean', 'max', 'min' or 'logsumexp'")
    if x.dim() == 0:
        raise ValueError("x must have at least one axis")
    places = torch.arange(x.shape[0] + 1, dtype=offsets.dtype, device=offsets.device)
    transpose = []
    if x.requires_grad and offsets.numel() > 0:  # it needs no sort
        transpose = [places.clamp(offsets[0], offsets[-1]), rows_of_edges(offsets, x.shape[0]), places[:-1]]
    return reduce_rows(offsets, places[:-1], x, None, reduce, transpose)
