"""What a family gives the survey: random cases, the least work of each, and the tensors and calls to time."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

ALL_TYPES = ("float32", "bfloat16", "float16", "float64")

# An H100 80GB HBM3, a second. A float product counts as three half ones.
BYTES_RATE = 3.02e12
PRODUCT_RATES = {"float16": 790e12, "bfloat16": 790e12, "float32": 790e12 / 3, "float64": 67e12}
SCALAR_RATE = 67e12  # and half of that in double
EXPONENTIAL = 16  # the operations whose time one takes


@dataclass(frozen=True)
class Case:
    call: str
    dtype: str
    layout: str
    data: str
    extents: dict[str, int]
    options: dict[str, str] = field(default_factory=dict)

    @property
    def type(self) -> torch.dtype:
        return getattr(torch, self.dtype)

    def with_extent(self, name: str, extent: int) -> "Case":
        return replace(self, extents=self.extents | {name: extent})

    def __str__(self) -> str:
        extents = " ".join(f"{name}={extent}" for name, extent in self.extents.items())
        layout = "" if self.layout == "contiguous" else self.layout
        return ", ".join(filter(None, [self.call, self.dtype, extents, *self.options.values(), layout, self.data]))


@dataclass(frozen=True)
class Work:
    bytes: float  # the least that must move
    products: float = 0  # operations that tensor cores can do
    scalars: float = 0  # other operations
    largest: float = 0  # the elements of the largest tensor that autograd would keep, if more than the bytes suggest
    unread: float = 0  # bytes of input that are not among `bytes`

    def limit(self, dtype: str) -> float:
        """The least time, in µs."""
        scalar_rate = SCALAR_RATE / (2 if dtype == "float64" else 1)
        return 1e6 * max(self.bytes / BYTES_RATE, self.products / PRODUCT_RATES[dtype], self.scalars / scalar_rate)


@dataclass(frozen=True)
class Problem:
    """Both calls take the inputs. All else, such as indices and preprocessing, is made beforehand."""

    inputs: Sequence[Tensor]
    ours: Callable[..., Tensor]
    eager: Callable[..., Tensor]  # may raise OutOfMemoryError
    error: Callable[[Tensor], float]  # of our result, as a share of what is allowed
    has_gradient: bool = True
    has_unique_gradient: bool = True
    recomputes: bool = False  # in our backward pass, so PyTorch's is checkpointed
    atomics: str = ""  # the direction in which PyTorch uses them, and so varies from run to run
    reference: Callable[..., Tensor] | None = None  # for gradients, where `eager` is inexact even in double


class Dice(random.Random):
    """With `most`, no extent is above about that."""

    most: int | None = None

    def extent(self, low: float, high: float) -> int:
        """Log-uniform. Half are round, and the others odd or just past a power of two."""
        if self.most:
            low, high = min(low, self.most / 4), min(high, self.most)
        value = round(math.exp(self.uniform(math.log(low), math.log(high))))
        kind = self.random()
        if value > 2 and kind < 0.25:
            value |= 1
        elif value > 2 and kind < 0.5:
            value = 2 ** round(math.log2(value)) + 1
        elif value > 2:
            step = 8 if value >= 16 else 2
            value = round(value / step) * step
        return max(math.ceil(low), min(value, int(high)))

    def one_or_extent(self, high: float) -> int:
        return 1 if self.random() < 0.5 else self.extent(2, high)


@dataclass(frozen=True)
class Family:
    calls: Sequence[str]
    draw: Callable[[Dice, str], tuple[dict[str, int], dict[str, str]]]  # a call's extents and options
    work: Callable[[Case], Work]
    build: Callable[[Case], Problem]
    types: Sequence[str] = ALL_TYPES
    data: Sequence[str] = ("",)  # the first kind is the yardstick for the others
    is_spatial: bool = False  # a search in space, whose bytes say little about its work


def draw_case(family: Family, name: str, seed: int, number: int, tiny: bool) -> tuple[Case, bool]:
    """The case, and whether it is a large one. It depends on no other case, so that it can be repeated alone."""
    dice = Dice(f"{name} {seed} {number}")
    dice.most = 24 if tiny else None
    call, dtype, data = family.calls[number % len(family.calls)], dice.choice(family.types), dice.choice(family.data)
    layout = dice.choice(["transposed", "sliced", "padded"]) if dice.random() < 0.2 else "contiguous"
    is_large = dice.random() < 0.75
    while True:
        case = Case(call, dtype, layout, data, *family.draw(dice, call))
        work = family.work(case)
        fits = 20 <= work.limit(dtype) <= 700 if is_large else 1e4 <= work.bytes <= 5e7 and work.limit(dtype) < 20
        if tiny or (fits and work.unread <= 4e9):
            return case, is_large
