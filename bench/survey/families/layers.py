"""gated_linear and the triangle update."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

import heddle_torch as heddle

from ..case import Case, Dice, Family, Problem, Work
from ..tensors import normal, sample, share_of_allowed_norm

# Of the result's norm. 16-bit operands are rounded between the stages, and wider sums gather error over their terms.
ROUNDINGS = {2: 2, 4: 16, 8: 16}


def linear(case: Case, outputs: int, inputs: int) -> list[Tensor]:
    return [torch.randn(outputs, inputs, dtype=case.type) / inputs**0.5, torch.randn(outputs, dtype=case.type) / 4]


def norm(case: Case, size: int) -> list[Tensor]:
    return [torch.rand(size, dtype=case.type) + 0.5, torch.randn(size, dtype=case.type) / 4]


def draw_gated(dice: Dice, call: str) -> tuple[dict[str, int], dict[str, str]]:
    extents = {"rows": dice.extent(1, 1e7), "inputs": dice.extent(16, 8192), "outputs": dice.extent(16, 16384)}
    return extents, {"kind": dice.choice(["LayerNorm and sigmoid", "RMSNorm and SiLU"])}


def gated_work(case: Case) -> Work:
    rows, inputs, outputs = case.extents.values()
    return Work((rows * (inputs + outputs) + 2 * inputs * outputs) * case.type.itemsize, 4 * rows * inputs * outputs)


def build_gated(case: Case) -> Problem:
    rows, inputs, outputs = case.extents.values()
    x = normal(case, rows, inputs)
    (gamma, beta), (w, b), (w_gate, b_gate) = norm(case, inputs), *(linear(case, outputs, inputs) for _ in range(2))
    is_rms = case.options["kind"].startswith("RMSNorm")
    weights = [gamma, w, w_gate] if is_rms else [gamma, w, w_gate, beta, b, b_gate]

    def ours(x: Tensor, gamma: Tensor, w: Tensor, w_gate: Tensor, *biases: Tensor) -> Tensor:
        if is_rms:
            return heddle.gated_linear(x, heddle.RMSNormWeights(gamma), w, w_gate, activation="silu")
        return heddle.gated_linear(x, heddle.LayerNormWeights(gamma, biases[0]), (w, biases[1]), (w_gate, biases[2]))

    def eager(x: Tensor, gamma: Tensor, w: Tensor, w_gate: Tensor, *biases: Tensor) -> Tensor:
        if is_rms:
            n = functional.rms_norm(x, [inputs], gamma, 1e-5)
            return functional.linear(n, w) * functional.silu(functional.linear(n, w_gate))
        n = functional.layer_norm(x, [inputs], gamma, biases[0])
        return functional.linear(n, w, biases[1]) * functional.linear(n, w_gate, biases[2]).sigmoid()

    def error(y: Tensor) -> float:
        some = sample(rows, 512)
        expected = eager(x[some].double(), *(each.double() for each in weights))
        return share_of_allowed_norm(y[some], expected, ROUNDINGS[y.itemsize])

    return Problem([x, *weights], ours, eager, error, recomputes=True)


def draw_triangle(dice: Dice, call: str) -> tuple[dict[str, int], dict[str, str]]:
    extents = {"batch": dice.extent(1, 1024), "n": dice.extent(16, 2048)}
    extents |= {"channels": dice.extent(16, 512), "hidden": dice.extent(16, 512)}
    return extents, {"direction": dice.choice(["incoming", "outgoing"])}


def triangle_work(case: Case) -> Work:
    """z is read twice and y written. The planes a, b and o are each written and read, as no chip holds them."""
    batch, n, channels, hidden = case.extents.values()
    pairs = batch * n * n
    operations = 2 * pairs * (5 * channels * hidden + channels**2 + n * hidden)
    return Work(pairs * (3 * channels + 6 * hidden) * case.type.itemsize, operations)


def build_triangle(case: Case) -> Problem:
    batch, n, channels, hidden = case.extents.values()
    direction: Literal["incoming", "outgoing"] = "incoming" if case.options["direction"] == "incoming" else "outgoing"
    z, mask = normal(case, batch, n, n, channels), torch.rand(n, n) > 0.1
    layers = {name: linear(case, hidden, channels) for name in ("a", "a_gate", "b", "b_gate")}
    layers |= {"out": linear(case, channels, hidden), "out_gate": linear(case, channels, channels)}
    layers |= {"norm_in": norm(case, channels), "norm_out": norm(case, hidden)}
    weights = [each for pair in layers.values() for each in pair]

    def named(given: tuple[Tensor, ...]) -> dict[str, tuple[Tensor, Tensor]]:
        return dict(zip(layers, zip(given[::2], given[1::2], strict=True), strict=True))

    def ours(z: Tensor, *given: Tensor) -> Tensor:
        parts = {
            name: heddle.LayerNormWeights(*each) if "norm" in name else each for name, each in named(given).items()
        }
        return heddle.triangle_update(z, parts, direction, mask)

    def eager(z: Tensor, *given: Tensor) -> Tensor:
        parts = named(given)

        def gated(x: Tensor, name: str, of_gate: Tensor) -> Tensor:
            return functional.linear(x, *parts[name]) * functional.linear(of_gate, *parts[f"{name}_gate"]).sigmoid()

        x = functional.layer_norm(z, [channels], *parts["norm_in"])
        a, b = (gated(x, name, x) * mask[..., None] for name in "ab")
        o = torch.einsum("bkic,bkjc->bijc" if direction == "incoming" else "bikc,bjkc->bijc", a, b)
        return gated(functional.layer_norm(o, [hidden], *parts["norm_out"]), "out", x)

    def error(y: Tensor) -> float:
        some = sample(batch, 2)
        expected = eager(z[some].double(), *(each.double() for each in weights))
        return share_of_allowed_norm(y[some], expected, ROUNDINGS[y.itemsize])

    return Problem([z, *weights], ours, eager, error, recomputes=True)


GATED_LINEAR = Family(["gated_linear"], draw_gated, gated_work, build_gated)
TRIANGLE_UPDATE = Family(["triangle_update"], draw_triangle, triangle_work, build_triangle)
