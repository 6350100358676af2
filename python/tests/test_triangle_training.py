"""Training through the triangle update's own backward pass."""

import copy

import plain
import pytest
import torch
from conftest import calls_of
from torch import distributed, nn
from torch.func import functional_call
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import heddle_torch as heddle

in_both_modes = pytest.mark.parametrize("recompute", [True, False])


def twins(channels, hidden, direction="incoming", **options):
    """Our module and the plain one, with the same parameters."""
    theirs = plain.TriangleUpdate(channels, hidden, direction)
    ours = heddle.nn.TriangleUpdate(channels, hidden, direction, **options)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def gradients(module, z, mask, dy, autocasts=False):
    z = z.detach().requires_grad_()
    with torch.autocast(z.device.type, torch.bfloat16, enabled=autocasts):
        y = module(z, mask)
    found = torch.autograd.grad(y, [z, *module.parameters()], dy.to(y.dtype))
    return dict(zip(["z", *dict(module.named_parameters())], found, strict=True))


def errors(found, right):
    return torch.tensor([float((found[name] - each).norm() / each.norm()) for name, each in right.items()])


@in_both_modes
@pytest.mark.parametrize(("direction", "is_raw", "adds"), [("incoming", False, True), ("outgoing", True, False)])
def test_every_gradient_is_the_finite_difference(device, recompute, direction, is_raw, adds):
    module = twins(3, 4, direction, gate_on_raw_input=is_raw, add_residual=adds, recompute=recompute)[0].double()
    z, mask = torch.randn(2, 3, 3, 3, dtype=torch.float64, requires_grad=True), torch.rand(2, 3, 3).round(decimals=1)
    names = dict(module.named_parameters())

    def update(z, *parameters):
        return functional_call(module, dict(zip(names, parameters, strict=True)), (z, mask))

    assert torch.ops.heddle.triangle_update_backward.default in calls_of(lambda: module(z, mask).sum().backward())
    assert torch.autograd.gradcheck(update, (z, *names.values()), fast_mode=True)


@in_both_modes
@pytest.mark.parametrize(("channels", "hidden"), [(64, 64), (40, 136)])
def test_bf16_gradients_are_as_accurate_as_eager_ones(device, recompute, channels, hidden):
    ours, theirs = (each.bfloat16() for each in twins(channels, hidden, recompute=recompute))
    (z, dy), mask = torch.randn(2, 33, 33, channels).bfloat16(), torch.rand(33, 33) > 0.1
    right = gradients(copy.deepcopy(theirs).double(), z.double(), mask, dy)
    found, eager = (errors(gradients(each, z, mask, dy), right) for each in (ours, theirs))
    assert found.mean() <= eager.mean()
    assert found[0] <= eager[0]  # of z


@in_both_modes
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_float32_weights_train_under_autocast(device, recompute, dtype):
    ours, theirs = twins(32, 24, recompute=recompute)
    z, dy = torch.randn(2, 17, 17, 32).bfloat16()
    right = gradients(copy.deepcopy(theirs).double(), z.double(), None, dy)
    found = gradients(ours, z.to(dtype), None, dy, autocasts=True)
    assert [each.dtype for each in found.values()] == [dtype] + [torch.float32] * 16
    assert errors(found, right).max() < 2**-5


@pytest.mark.parametrize("trained", [[], ["out.bias"], ["norm_in.weight", "b_gate.weight"]])
def test_frozen_weights_get_no_gradient(device, trained):
    ours, theirs = twins(8, 4)
    z = torch.randn(5, 5, 8, requires_grad=not trained)
    for module in (ours, theirs):
        for name, each in module.named_parameters():
            each.requires_grad_(name in trained)
    leaves = [[x for x in (z, *module.parameters()) if x.requires_grad] for module in (ours, theirs)]
    found = []
    calls = calls_of(lambda: found.extend(torch.autograd.grad(ours(z).sum(), leaves[0])))
    assert calls[torch.ops.heddle.triangle_update_backward.default][0][-1].bit_count() == len(leaves[0])
    assert_close(found, list(torch.autograd.grad(theirs(z).sum(), leaves[1])), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_saved_planes_work_under_checkpointing(device, use_reentrant):
    ours, theirs = twins(8, 4, recompute=False)
    z = torch.randn(5, 5, 8, requires_grad=True)
    checkpoint(ours, z, use_reentrant=use_reentrant).sum().backward()
    expected = torch.autograd.grad(theirs(z).sum(), [z, theirs.a.weight])
    assert_close((z.grad, ours.a.weight.grad), expected, rtol=1e-4, atol=1e-4)


def test_saved_planes_work_under_compile_and_transforms(device):
    ours, theirs = twins(8, 4, recompute=False)
    z = torch.randn(2, 5, 5, 8, requires_grad=True)
    expected = torch.autograd.grad(theirs(z).sum(), z)[0]
    compiled = torch.compile(ours, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_close(torch.autograd.grad(compiled(z).sum(), z)[0], expected, rtol=1e-4, atol=1e-4)
    assert_close(torch.vmap(torch.func.grad(lambda z: ours(z).sum()))(z), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "precision"), [(torch.float16, None), (torch.float32, "bf16"), (torch.float64, None)]
)
def test_the_operators_have_the_shapes_that_they_announce(device, dtype, precision):
    module = twins(8, 4, recompute=False, precision=precision)[0].to(dtype)
    calls = calls_of(lambda: module(torch.randn(3, 9, 9, 8).to(dtype)).sum().backward())
    assert len(calls) == 2
    for op, (arguments,) in calls.items():
        torch.library.opcheck(op, arguments, test_utils=["test_schema", "test_faketensor"])


@in_both_modes
def test_a_step_at_n_512_peaks_below_743_mb(gpu, recompute):
    before = torch.cuda.memory_allocated()
    module = heddle.nn.TriangleUpdate(128, 128, "incoming", recompute=recompute).bfloat16()
    z, dy = (torch.randn(512, 512, 128, dtype=torch.bfloat16) for _ in range(2))
    torch.cuda.reset_peak_memory_stats()
    y = module(z.requires_grad_())
    kept = torch.cuda.memory_allocated() - before
    y.backward(dy)
    assert kept // z.nbytes == (3 if recompute else 6)
    if torch.cuda.get_device_capability() == (9, 0):  # the kernels that other GPUs run take more scratch
        assert torch.cuda.max_memory_allocated() - before < 743e6


def train_on_one_rank(rank, folder):
    distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    state, z = torch.load(folder / "start.pt")
    module = heddle.nn.TriangleUpdate(8, 4, "outgoing", recompute=False)
    module.load_state_dict(state)
    parallel = nn.parallel.DistributedDataParallel(module)
    parallel(z[rank]).square().mean().backward()
    torch.save([each.grad for each in module.parameters()], folder / f"{rank}.pt")
    distributed.destroy_process_group()


def test_two_ranks_give_the_gradients_of_one(tmp_path):
    module, z = heddle.nn.TriangleUpdate(8, 4, "outgoing"), torch.randn(2, 3, 6, 6, 8)
    torch.save((module.state_dict(), z), tmp_path / "start.pt")
    torch.multiprocessing.spawn(train_on_one_rank, (tmp_path,), nprocs=2)
    module(z).square().mean().backward()
    for rank in range(2):
        assert_close(torch.load(tmp_path / f"{rank}.pt"), [each.grad for each in module.parameters()])
