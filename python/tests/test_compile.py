import pytest
import torch
from cases import CASES, DIFFERENTIABLE, converted, with_gradients
from conftest import calls_of
from torch.testing import assert_close

import heddle_torch as heddle


def on_integers():
    offsets, columns, order = heddle.coo_to_csr(torch.tensor([0, 1, 1, 3]).int(), torch.tensor([1, 3, 0, 2]), 5)
    heddle.count_degrees(offsets, columns, 4)
    heddle.mixture_labels(*CASES["mixture"].make())


def in_both_directions(case):
    y = case.ours(*with_gradients(case))
    if case.differentiable:
        y.backward(torch.ones_like(y))


def for_other_gradients():
    p = torch.randn(4, 3, requires_grad=True)
    torch.autograd.grad(heddle.pairwise_distance(p, p).sum(), p, create_graph=True)
    torch.autograd.grad(heddle.nearest_neighbors(p, p, 2, box=(1, 2, 3))[0].sum(), p, create_graph=True)
    torch.autograd.grad(heddle.pairwise_distance(p.half(), p.detach().half()).sum(), p)


def as_leaf(x, has_gradient):
    """An argument without its history, which the backward pass that made the call has used up."""
    return x.detach().requires_grad_(has_gradient and x.requires_grad) if isinstance(x, torch.Tensor) else x


def opcheck(op, arguments):
    assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize("name", CASES)
def test_opcheck(device, name):
    case = CASES[name]
    calls = calls_of(lambda: case.ours(*with_gradients(case)))
    assert calls
    for op, arguments in calls.items():
        opcheck(op, arguments[0])


def test_opcheck_of_all_other_operators(device):
    forward = calls_of(lambda: [case.ours(*case.make()) for case in CASES.values()])
    every = calls_of(lambda: [on_integers(), for_other_gradients(), *map(in_both_directions, CASES.values())])
    names = {name for name in torch._C._dispatch_get_all_op_names() if name.startswith("heddle::")}
    assert names - {op.name() for op in every} == {"heddle::check", "heddle::missing_gradient"}
    for op in every.keys() - forward.keys():
        has_gradient = not op.name().endswith("_backward")
        opcheck(op, tuple(as_leaf(each, has_gradient) for each in every[op][0]))


@pytest.mark.parametrize("name", CASES)
def test_traces_whole(name):
    case = CASES[name]
    torch.compiler.reset()
    tensors = case.make()
    assert torch.equal(torch.compile(case.ours, backend="eager", fullgraph=True)(*tensors), case.ours(*tensors))


def model(x, index):
    picked = heddle.gather(x.sin(), index, 0)
    return heddle.logsumexp(-heddle.pairwise_distance(picked, x, eps=0.1), 0).sum()


def test_compiles_whole_with_gradients_and_changing_sizes(device):
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for count in (20, 33):
        x, index = torch.randn(count, 5, requires_grad=True), torch.randint(count, (count + 4,))
        found, expected = compiled(x, index), model(x, index)
        assert_close((found, torch.autograd.grad(found, x)), (expected, torch.autograd.grad(expected, x)))


def test_compiles_a_module_in_both_directions(device):
    module, z = heddle.nn.TriangleUpdate(16, 8, "incoming"), torch.randn(5, 5, 16)
    found = torch.compile(module, backend="aot_eager", fullgraph=True)(z)
    assert_close(*[(y, torch.autograd.grad(y.sum(), list(module.parameters()))) for y in (found, module(z))])


@pytest.mark.parametrize("strict", [False, True])
def test_exports_a_module_as_one_operator(strict):
    module, z = heddle.nn.TriangleUpdate(16, 8, "incoming"), torch.randn(5, 5, 16)
    program = torch.export.export(module, (z,), strict=strict)
    assert "heddle.triangle_update" in str(program.graph)
    assert torch.equal(program.module()(z), module(z))


def test_compiles_into_cuda_graphs(gpu):
    compiled = torch.compile(model, mode="reduce-overhead", fullgraph=True, dynamic=False)
    for _ in range(4):
        x, index = torch.randn(300, 40), torch.randint(300, (200,))
        assert_close(compiled(x, index), model(x, index))


@pytest.mark.parametrize("name", CASES)
def test_replays_in_a_cuda_graph(gpu, name):
    case = CASES[name]
    tensors = converted(case.make(), torch.float32)
    case.ours(*tensors)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = case.ours(*tensors)
    for each in tensors:
        if each.is_floating_point():
            each.mul_(1.5)
    graph.replay()
    assert torch.equal(found, case.ours(*tensors))


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_a_backward_pass_replays_in_a_cuda_graph(gpu, name):
    def gradients():
        tensors = [each.detach().requires_grad_(place in case.differentiable) for place, each in enumerate(given)]
        return torch.autograd.grad(case.ours(*tensors).sin().sum(), [tensors[place] for place in case.differentiable])

    case = CASES[name]
    given = converted(case.make(), torch.float32)
    gradients()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = gradients()
    given[case.differentiable[0]].mul_(1.5)
    graph.replay()
    assert_close(found, gradients())
