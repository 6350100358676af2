"""Making CSR patterns."""

import torch
from torch import Tensor

from ._call import Call
from ._operator import register


def coo_to_csr(rows: Tensor, columns: Tensor, row_count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The offsets and columns of a list of edges, and for each of the columns its place in the list."""
    return coo_to_csr_op(rows, columns, row_count)


def csr_transpose(offsets: Tensor, columns: Tensor, column_count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The offsets and columns of the transpose, and for each of its edges the place that it had before."""
    return csr_transpose_op(offsets, columns, column_count)


def count_degrees(offsets: Tensor, columns: Tensor, column_count: int) -> tuple[Tensor, Tensor]:
    """The number of edges in each row, and in each column, as int64."""
    return count_degrees_op(offsets, columns, column_count)


def _empty_pattern(first: Tensor, columns: Tensor, rows: int) -> tuple[Tensor, ...]:
    dtype = torch.promote_types(first.dtype, columns.dtype)
    return tuple(columns.new_empty(size, dtype=dtype) for size in (rows + 1, columns.numel(), columns.numel()))


def _empty_degrees(call: Call) -> tuple[Tensor, ...]:
    sizes = call.offsets.numel() - 1, call.column_count
    return tuple(call.offsets.new_empty(size, dtype=torch.int64) for size in sizes)


coo_to_csr_op = register("coo_to_csr", empty=lambda call: _empty_pattern(call.rows, call.columns, call.row_count))
csr_transpose_op = register(
    "csr_transpose", empty=lambda call: _empty_pattern(call.offsets, call.columns, call.column_count)
)
count_degrees_op = register("count_degrees", empty=_empty_degrees)
