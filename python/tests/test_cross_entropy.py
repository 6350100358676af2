"""cross_entropy beside PyTorch's, in each of its forms."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

import heddle_torch as heddle


@pytest.mark.parametrize("shape", [(7,), (9, 7), (3, 7, 2, 5), (2, 7, 1, 2, 1, 2, 3), (0, 7)])
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("smoothing", [0, 0.1, 1])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_agrees_with_pytorch(device, shape, reduction, smoothing, is_weighted):
    x = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    target = torch.randint(7, shape[:1] + shape[2:]) if len(shape) > 1 else torch.tensor(5)
    weight = torch.rand(7, dtype=torch.float64) if is_weighted else None
    options = {"ignore_index": 2, "reduction": reduction, "label_smoothing": smoothing}
    found = heddle.cross_entropy(x, target, weight, **options)
    expected = functional.cross_entropy(x, target, weight, **options)
    assert_close(found, expected, equal_nan=True)
    grad = torch.randn_like(found)
    assert_close(torch.autograd.grad(found, x, grad), torch.autograd.grad(expected, x, grad))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_16_bits_give_a_float32_loss(device, dtype):
    x = (4 * torch.randn(6, 3001)).to(dtype).requires_grad_()
    target = torch.tensor([0, 3000, -100, 17, 5, -100], dtype=torch.int32)
    found = heddle.cross_entropy(x, target, label_smoothing=0.1)
    expected = functional.cross_entropy(x.float(), target.long(), label_smoothing=0.1)
    assert_close(found, expected)
    assert_close(torch.autograd.grad(found, x), torch.autograd.grad(expected, x))


def test_takes_probabilities(device):
    x, target = torch.randn(4, 5).bfloat16(), torch.randn(4, 5).softmax(1)
    assert_close(heddle.cross_entropy(x, target), functional.cross_entropy(x.float(), target))


def test_makes_no_float32_copy(gpu):
    x = torch.randn(256, 32768, dtype=torch.bfloat16, device="cuda", requires_grad=True)
    target = torch.randint(32768, (256,), device="cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    heddle.cross_entropy(x, target, label_smoothing=0.1).backward()
    assert torch.cuda.max_memory_allocated() - before < 1.1 * x.nbytes


def test_nothing_but_ignored_rows_has_no_gradient(device):
    x = torch.randn(3, 4, requires_grad=True)
    loss = heddle.cross_entropy(x, torch.full((3,), -100))
    assert loss.isnan()
    assert not torch.autograd.grad(loss, x)[0].any()


def test_names_what_is_wrong(device):
    x, target = torch.randn(3, 4), torch.tensor([0, 4, 1])
    with pytest.raises(RuntimeError, match=r"target is \[2\] but must be \[3\]"):
        heddle.cross_entropy(x, target[:2])
    with pytest.raises(ValueError, match=r"weight is \[3\] but must be \[4\]"):
        heddle.cross_entropy(x, target, torch.ones(3))
    with pytest.raises(ValueError, match="reduction is 'max'"):
        heddle.cross_entropy(x, target, reduction="max")

    def run():
        heddle.cross_entropy(x, target)
        heddle.synchronize()

    with pytest.raises(RuntimeError, match=r"targets\[1\] is out of range"):
        run()
