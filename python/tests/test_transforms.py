"""torch.func."""

import pytest
import torch
from cases import CASES, DIFFERENTIABLE, normal
from conftest import calls_of
from torch import func
from torch.testing import assert_close

import heddle_torch as heddle


def of_one(f, tensors, place):
    return lambda x: f(*tensors[:place], x, *tensors[place + 1 :])


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_jacobians_in_both_modes(device, name):
    case = CASES[name]
    tensors = case.make()
    expected = [
        torch.autograd.functional.jacobian(of_one(case.theirs, tensors, i), tensors[i]) for i in case.differentiable
    ]
    assert_close(func.jacrev(case.ours, case.differentiable)(*tensors), expected)
    assert_close(func.jacfwd(case.ours, case.differentiable)(*tensors), expected)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_vjp_after_its_transform_has_ended(device, name):
    case = CASES[name]
    tensors, place = case.make(), case.differentiable[-1]
    y, pull = func.vjp(of_one(case.ours, tensors, place), tensors[place])
    x = tensors[place].requires_grad_()
    assert_close(pull(y), torch.autograd.grad(case.theirs(*tensors), x, y))


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_second_derivatives_agree_in_every_order_of_modes(device, name):
    case = CASES[name]
    tensors, place = case.make(), case.differentiable[0]
    direction = torch.randn_like(tensors[place])

    def along_a_line(f):
        return lambda t: of_one(f, tensors, place)(tensors[place] + t * direction).sin().sum()

    start = normal() * 0
    expected = torch.autograd.functional.hessian(along_a_line(case.theirs), start)
    for outer in (func.grad, func.jacfwd):
        for inner in (func.grad, func.jacfwd):
            assert_close(outer(inner(along_a_line(case.ours)))(start), expected)


@pytest.mark.parametrize("name", CASES)
def test_vmap_over_each_argument_and_over_all(device, name):
    case = CASES[name]
    tensors = case.make()
    floats = [place for place, each in enumerate(tensors) if each.is_floating_point()]
    for mapped in [*([place] for place in floats), floats]:
        members = [[x * scale if place in mapped else x for place, x in enumerate(tensors)] for scale in (1, 0.5, 1.25)]
        stacked = [
            torch.stack(each, -1) if place in mapped else each[0]
            for place, each in enumerate(zip(*members, strict=True))
        ]
        found = torch.vmap(case.ours, tuple(-1 if place in mapped else None for place in range(len(tensors))))(*stacked)
        assert_close(found, torch.stack([case.theirs(*each) for each in members]))


@pytest.mark.parametrize("name", [name for name in DIFFERENTIABLE if CASES[name].has_batches])
def test_vmap_over_the_data_makes_no_more_calls_than_one_member(name):
    case = CASES[name]
    tensors, place = case.make(), case.differentiable[0]
    alone = calls_of(lambda: case.ours(*tensors))
    mapped = calls_of(lambda: torch.vmap(of_one(case.ours, tensors, place))(torch.stack([tensors[place]] * 4)))
    assert list(map(len, mapped.values())) == list(map(len, alone.values()))


@pytest.mark.parametrize("x_axis", [None, 0])
@pytest.mark.parametrize("index_shape", [(4,), (3, 4)], ids=str)
def test_vmap_over_indices(device, x_axis, index_shape):
    x, index = normal(2, 3, 4), torch.randint(4, (2, *index_shape))
    for f in (lambda x, index: heddle.gather(x, index, -1), lambda x, index: heddle.scatter_add(x, index, 1, 5)):
        expected = torch.stack([f(x[0 if x_axis is None else member], index[member]) for member in range(2)])
        assert_close(torch.vmap(f, (x_axis, 0))(x[0] if x_axis is None else x, index), expected)


def test_vmap_over_numbers_and_over_patterns(device):
    x = normal(3)
    assert_close(torch.vmap(lambda each: heddle.logsumexp(each, 0))(x), x)
    found = torch.vmap(heddle.spmm, (0, 0, None))(torch.tensor([[0, 2], [0, 1]]), torch.tensor([[0, 1], [2, 0]]), x)
    assert_close(found, torch.stack([x[:1] + x[1], x[2:]]))


def test_gradients_for_each_sample_of_a_module(device):
    module = heddle.nn.TriangleUpdate(4, 6, "incoming").double()
    weights, z = dict(module.named_parameters()), normal(3, 5, 5, 4)
    loss = func.grad(lambda weights, z: func.functional_call(module, weights, z).square().sum())
    found = torch.vmap(loss, (None, 0))(weights, z)
    expected = torch.autograd.grad(module(z[1]).square().sum(), list(weights.values()))
    assert_close([each[1] for each in found.values()], expected)


def test_the_slope_of_logsumexp_is_the_softmax(device):
    for derivative in (func.jacfwd, func.grad):
        found = derivative(lambda x: heddle.logsumexp(x, 0))(torch.tensor([1.0, 2, 3]))
        assert_close(found, torch.tensor([0.090, 0.245, 0.665]), rtol=0, atol=5e-4)


def test_a_missing_forward_mode_raises(device):
    with pytest.raises(NotImplementedError, match="no forward mode for mixture_statistics's points"):
        func.jacfwd(CASES["em_step"].ours)(*CASES["em_step"].make())
