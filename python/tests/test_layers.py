"""What gated_linear and triangle_update take as a layer."""

import copy
import pickle
from types import SimpleNamespace

import plain
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import heddle_torch as heddle


class LowRankWrapper(nn.Module):
    """As adapter libraries do, it shows its base layer's parameters as its own."""

    def __init__(self, base):
        super().__init__()
        self.base, self.down = base, nn.Linear(base.in_features, 2, bias=False)
        self.up = nn.Linear(2, base.out_features, bias=False)

    weight = property(lambda self: self.base.weight)
    bias = property(lambda self: self.base.bias)

    def forward(self, x):
        return self.base(x) + self.up(self.down(x))


class DoubledLinear(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


class ForeignRMSNorm(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.weight, self.bias, self.eps = nn.Parameter(torch.rand(size)), None, 1e-6

    def forward(self, x):
        return x * (x.square().mean(-1, keepdim=True) + self.eps).rsqrt() * self.weight


class Halved(torch.Tensor):
    """Stands for a quantised weight, whose stored numbers are not its values."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunctionSubclass():
            if function is nn.functional.linear:
                return function(args[0], args[1] / 2, *args[2:])
            return function(*args, **(kwargs or {}))


def changed(change):
    def apply(layer):
        change(layer)
        return layer

    return apply


def quantise(layer):
    weight = layer.weight.detach().as_subclass(Halved)
    del layer.weight
    layer.weight = weight


NOT_PLAIN = {
    "adapter": ("a", LowRankWrapper),
    "subclass": ("out", lambda layer: DoubledLinear(8, 8)),
    "hook": ("b", changed(lambda layer: layer.register_forward_hook(lambda _, x, y: y + 1))),
    "hook_before": ("norm_out", changed(lambda layer: layer.register_forward_pre_hook(lambda _, x: x[0].abs()))),
    "patched_forward": ("b_gate", changed(lambda layer: setattr(layer, "forward", torch.sin))),
    "pruned": ("a", lambda layer: prune.l1_unstructured(layer, "weight", 0.5)),
    "quantised": ("out_gate", changed(quantise)),
    "foreign_norm": ("norm_in", lambda layer: ForeignRMSNorm(8)),
    "norm_of_two_axes": ("norm_in", lambda layer: nn.LayerNorm((5, 8))),
}
PLAIN = {
    "parametrised": ("a", parametrizations.weight_norm),
    "subclass": ("b", lambda layer: nn.modules.linear.NonDynamicallyQuantizableLinear(8, 8)),
    "rms_norm": ("norm_in", lambda layer: nn.RMSNorm(8)),
    "rms_norm_with_no_weight": ("norm_out", lambda layer: nn.RMSNorm(8, 0.1, False)),
    "norm_with_no_bias": ("norm_out", lambda layer: nn.LayerNorm(8, bias=False)),
    "norm_with_no_weight": ("norm_in", lambda layer: nn.LayerNorm(8, elementwise_affine=False)),
    "no_first_norm": ("norm_in", lambda layer: nn.Identity()),
    "no_last_norm": ("norm_out", lambda layer: nn.Identity()),
}


def check_update_with(name, replace):
    layers, z = plain.TriangleUpdate(8, 8, "incoming"), torch.randn(2, 5, 5, 8)
    setattr(layers, name, replace(getattr(layers, name)))
    found, expected = heddle.triangle_update(z, layers, "incoming"), layers(z)
    weights = list(layers.parameters())
    assert_close(found, expected)
    gradients = [torch.autograd.grad(y.sum(), weights, materialize_grads=True) for y in (found, expected)]
    assert_close(*gradients, rtol=1e-4, atol=1e-4)
    return found


@pytest.mark.parametrize("kind", NOT_PLAIN)
def test_a_layer_that_is_not_plain_is_called(device, kind):
    with pytest.warns(UserWarning, match=f"not plain: {NOT_PLAIN[kind][0]}$"):
        check_update_with(*NOT_PLAIN[kind])


@pytest.mark.parametrize("kind", PLAIN)
def test_a_plain_layer_is_fused(device, kind):
    assert "HeddleTriangleUpdate" in check_update_with(*PLAIN[kind]).grad_fn.name()


def test_gated_linear_calls_foreign_norms_functions_and_global_hooks(device):
    norm, value, gate, x = ForeignRMSNorm(8), nn.Linear(8, 4), nn.Linear(8, 4), torch.randn(5, 8) + 1
    with pytest.warns(UserWarning, match="not plain: norm$"):
        assert_close(heddle.gated_linear(x, norm, value, gate), value(norm(x)) * gate(norm(x)).sigmoid())
    with pytest.warns(UserWarning, match="not plain: gate$"):
        assert_close(heddle.gated_linear(x, None, torch.eye(8), torch.neg), x * (-x).sigmoid())
    with (
        nn.modules.module.register_module_forward_hook(lambda _, x, y: y * 0),
        pytest.warns(UserWarning, match="plain"),
    ):
        assert not heddle.gated_linear(x, None, value, gate).any()


def test_takes_objects_that_only_hold_parameters(device):
    norm, value, x = nn.LayerNorm(8, 0.1), nn.Linear(8, 4), torch.randn(5, 8)
    holder = nn.Module()
    holder.weight, holder.bias = value.weight, value.bias
    found = heddle.gated_linear(x, SimpleNamespace(weight=norm.weight, bias=None, eps=0.1), holder, holder)
    assert_close(found, nn.functional.silu(value(norm(x))))


def test_refuses_what_it_can_neither_read_nor_call(device):
    x, w = torch.ones(2, 4), torch.ones(4, 4)
    with pytest.raises(TypeError, match="plain floating-point tensor, not Tensor of torch.int8"):
        heddle.gated_linear(x, None, w.to(torch.int8), w)
    with pytest.raises(TypeError, match="a norm must be a module, .* not tuple"):
        heddle.gated_linear(x, (w[0], w[0]), w, w)
    with pytest.raises(TypeError, match="a linear layer must be"):
        heddle.gated_linear(x, None, None, w)


def test_nan_in_masked_rows_reaches_no_gradient(device):
    norm, value, x = nn.LayerNorm(8), nn.Linear(8, 4), torch.randn(3, 8)
    x[1] = torch.nan
    y = heddle.gated_linear(x, norm, value, value, torch.tensor([True, False, True]))
    expected = nn.functional.silu(value(norm(x[::2])))
    assert_close(torch.autograd.grad(y.sum(), value.weight), torch.autograd.grad(expected.sum(), value.weight))


@pytest.mark.parametrize(("precision", "bits"), [("tf32", 11), ("f16", 11), ("bf16", 8)])
def test_precision_rounds_the_operands_on_a_gpu(device, precision, bits):
    module = heddle.nn.TriangleUpdate(32, 32, "outgoing", add_residual=True, precision=precision)
    z = torch.randn(20, 20, 32, requires_grad=True)
    layers = plain.TriangleUpdate(32, 32, "outgoing").double()
    module.load_state_dict(layers.state_dict())
    found, expected = module(z), z + layers(z.double())
    error = float((found - expected).detach().abs().max())
    assert 1e-5 < error < 2 ** (3 - bits) if device == "cuda" else error < 1e-5
    assert_close(
        torch.autograd.grad(found.sum(), z), torch.autograd.grad(expected.sum(), z), rtol=0, atol=2 ** (5 - bits)
    )


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_trains_under_checkpointing_and_hooks_on_saved_tensors(device, use_reentrant):
    module, z = heddle.nn.TriangleUpdate(8, 4, "incoming"), torch.randn(5, 5, 8, requires_grad=True)
    with torch.autograd.graph.save_on_cpu():
        checkpoint(module, z, use_reentrant=use_reentrant).sum().backward()
    assert_close((z.grad,), torch.autograd.grad(module(z).sum(), z))


def test_a_module_pickled_without_the_newer_options_still_runs():
    module, z = heddle.nn.TriangleUpdate(8, 4, "incoming"), torch.randn(5, 5, 8)
    older = copy.deepcopy(module)
    del older.add_residual, older.precision, older.recompute
    assert torch.equal(pickle.loads(pickle.dumps(older))(z), module(z))
