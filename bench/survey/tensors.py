"""Making inputs, and judging results."""

import torch
from torch import Tensor

from .case import Case


def laid_out(x: Tensor, case: Case) -> Tensor:
    """The same values in the case's type and layout."""
    x = x.to(case.type)
    if case.layout == "contiguous":
        return x
    if case.layout == "transposed":
        return x.mT.contiguous().mT if x.dim() > 1 else x
    *rows, length = x.shape
    if case.layout == "sliced":
        return x.new_empty(*rows, length + 3)[..., 1 : length + 1].copy_(x)
    return x.new_empty(*rows, length // 8 * 8 + 8)[..., :length].copy_(x)


def normal(case: Case, *shape: int) -> Tensor:
    return laid_out(torch.randn(shape, dtype=case.type), case)


def factors(count: int, order: int, dtype: torch.dtype) -> Tensor:
    """Well-conditioned lower triangles."""
    return torch.randn(count, order, order, dtype=dtype).tril_(-1).div_(2 * order).add_(torch.eye(order, dtype=dtype))


def sample(count: int, most: int) -> Tensor:
    """Places that include the first and the last."""
    return torch.linspace(0, count - 1, min(count, most), dtype=torch.float64).round().long()


def share_of_allowed(found: Tensor, expected: Tensor, scale: Tensor | float) -> float:
    """The worst error over what is allowed: a rounding of the result, and 1e-5 of `scale`, or 1e-12 in double."""
    numbers = torch.finfo(found.dtype)
    summing = 1e-12 if found.dtype == torch.float64 else 1e-5
    allowed = numbers.eps * (expected.abs() + numbers.tiny) + summing * scale + 1e-37
    agree = (found == expected.to(found.dtype)) | (found.isnan() & expected.isnan())
    shares = ((found - expected).abs() / allowed).masked_fill(agree, 0)
    return float(shares.nan_to_num(torch.inf).max())


def share_of_allowed_norm(found: Tensor, expected: Tensor, roundings: float) -> float:
    """The norm of the error, over that many roundings of the result's norm."""
    numbers = torch.finfo(found.dtype)
    counts = expected.to(found.dtype).isfinite()
    gap, expected = (found - expected).where(counts, 0), expected.where(counts, 0)
    allowed = roundings * numbers.eps * (expected.norm() + numbers.tiny * found.numel() ** 0.5)
    return float((gap.norm() / (allowed + 1e-300)).nan_to_num(torch.inf))
