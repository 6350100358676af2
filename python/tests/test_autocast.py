import plain
import pytest
import torch
from cases import CASES, converted, positive_definite, with_gradients
from torch import nn
from torch.testing import assert_close

import heddle_torch as heddle


def relative_error(found, expected):
    found, expected = found.detach().double(), expected.detach().double()
    return float((found - expected).norm() / expected.norm().clamp(min=1e-300))


@pytest.mark.parametrize("narrow", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("data", ["narrow", "float32"])
@pytest.mark.parametrize("name", CASES)
def test_result_types_values_and_gradients(device, name, data, narrow):
    case = CASES[name]
    dtype = narrow if data == "narrow" else torch.float32
    tensors = converted(with_gradients(case), dtype)
    with torch.autocast(device, narrow):
        found = case.ours(*tensors)
    on_gpu = torch.float32 if device == "cuda" else dtype
    types = {"unchanged": dtype, "float32": torch.float32, "float32 on a GPU": on_gpu, "narrow": narrow}
    assert found.dtype == types[case.autocast]
    expected = case.theirs(*converted(tensors, torch.float64))
    assert relative_error(found, expected) < max(4 * torch.finfo(found.dtype).eps, 1e-5)
    if wanted := [tensors[place] for place in case.differentiable]:
        grad = torch.randn_like(found)
        with torch.autocast(device, narrow):
            gradients = torch.autograd.grad(found, wanted, grad)
        for ours, theirs in zip(gradients, torch.autograd.grad(expected, wanted, grad.double()), strict=True):
            assert relative_error(ours, theirs) < max(
                8 * torch.finfo(dtype).eps, 8 * torch.finfo(found.dtype).eps, 1e-5
            )


@pytest.mark.parametrize("name", CASES)
def test_leaves_float64_alone(device, name):
    tensors = CASES[name].make()
    with torch.autocast(device, torch.bfloat16):
        found = CASES[name].ours(*tensors)
    assert torch.equal(found, CASES[name].ours(*tensors))


def test_types_are_those_of_pytorchs_operators(device):
    x = torch.randn(4, 8).bfloat16()
    with torch.autocast(device, torch.bfloat16):
        for name in ("logsumexp", "softmax", "log_softmax"):
            assert getattr(heddle, name)(x, 1).dtype == getattr(torch, name)(x, 1).dtype
        assert heddle.softmax(x, 1, torch.bfloat16).dtype == torch.softmax(x, 1, torch.bfloat16).dtype
        assert_close(heddle.pairwise_distance(x, x.float() + 1), torch.cdist(x, x.float() + 1))


def test_a_small_loss_from_bf16_logits_does_not_vanish(gpu):
    logits = torch.tensor([[20.0, 14, 13]]).bfloat16()
    with torch.autocast("cuda", torch.bfloat16):
        loss = heddle.logsumexp(logits, 1) - logits[:, 0]
    assert_close(loss, torch.tensor([0.003385]), rtol=1e-3, atol=0)


@pytest.mark.parametrize("add_residual", [False, True])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_layers_with_float32_weights(device, dtype, add_residual):
    layers, z = plain.TriangleUpdate(32, 16, "incoming"), torch.randn(9, 9, 32).to(dtype)
    with torch.autocast(device, torch.bfloat16):
        found = heddle.triangle_update(z, layers, "incoming", add_residual=add_residual)
        assert found.dtype == (z + layers(z) if add_residual else layers(z)).dtype
        assert heddle.gated_linear(z, nn.LayerNorm(32), layers.a, layers.a_gate).dtype == torch.bfloat16
    found.sum().backward()
    assert layers.a.weight.grad.dtype == torch.float32
    assert relative_error(found, layers.double()(z.double()) + add_residual * z) < 2**-6


@pytest.mark.parametrize("compiled", [False, True])
def test_the_gradient_of_cholesky_keeps_float32_accuracy(device, compiled):
    def loss(a, weights):
        with torch.autocast(device, torch.bfloat16):
            return (heddle.cholesky(a)[0] * weights).sum()

    a, weights = positive_definite(8, 64, 64).float().requires_grad_(), torch.randn(8, 64, 64)
    (expected,) = torch.autograd.grad(loss(a.double(), weights), a)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device, torch.bfloat16):
            (found,) = torch.autograd.grad((torch.compile(loss, fullgraph=True) if compiled else loss)(a, weights), a)
    finally:
        torch.set_float32_matmul_precision("highest")
    assert relative_error(found, expected) < 2e-6
