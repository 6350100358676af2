import pytest
import torch
from cases import CASES, converted, with_gradients
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import heddle_torch as heddle


class Recorder(TorchDispatchMode):
    """Keeps the first call of each of our operators."""

    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "heddle":
            self.calls.setdefault(op, args)
        return op(*args, **(kwargs or {}))


@pytest.mark.parametrize("name", CASES)
def test_opcheck(device, name):
    case = CASES[name]
    with Recorder() as recorder:
        case.ours(*with_gradients(case))
    ((op, arguments),) = recorder.calls.items()
    assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


def test_opcheck_of_the_remaining_operators(device):
    ops = torch.ops.heddle
    first, second = torch.tensor([0, 1, 1, 3], dtype=torch.int32), torch.tensor([1, 3, 0, 2])
    points = torch.randn(2, 4, 4)
    for op, arguments in [
        (ops.coo_to_csr, (first, second, 5)),
        (ops.csr_transpose, (first, second, 5)),
        (ops.weighted_differences, (points, points, points)),
    ]:
        assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


def model(x, index):
    picked = heddle.gather(x.sin(), index, 0)
    return heddle.logsumexp(-heddle.pairwise_distance(picked, x, eps=0.1), 0).sum()


def test_compiles_whole_with_gradients_and_changing_sizes(device):
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for count in (20, 33):
        x, index = torch.randn(count, 5, requires_grad=True), torch.randint(count, (count + 4,))
        found, expected = compiled(x, index), model(x, index)
        assert_close((found, torch.autograd.grad(found, x)), (expected, torch.autograd.grad(expected, x)))


@torch.no_grad()
def test_compiles_a_module(device):
    module = heddle.nn.TriangleUpdate(16, 8, "incoming")
    z = torch.randn(5, 5, 16)
    assert_close(torch.compile(module, backend="aot_eager", fullgraph=True)(z), module(z))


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
