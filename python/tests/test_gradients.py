import plain
import pytest
import torch
from cases import CASES, DIFFERENTIABLE, converted, normal, with_gradients
from torch.testing import assert_close

import heddle_torch as heddle


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradcheck(device, name):
    assert torch.autograd.gradcheck(CASES[name].ours, with_gradients(CASES[name]), check_forward_ad=True)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_second_derivatives(device, name):
    assert torch.autograd.gradgradcheck(CASES[name].ours, with_gradients(CASES[name]), fast_mode=True)


@pytest.mark.parametrize("name", [name for name in DIFFERENTIABLE if CASES[name].takes_16_bits])
def test_gradients_in_half_follow_those_in_double(device, name):
    case = CASES[name]
    tensors = converted(with_gradients(case), torch.float16)
    wanted = [tensors[place] for place in case.differentiable]
    found = case.ours(*tensors)
    expected = case.theirs(*converted(tensors, torch.float64))
    grad = torch.randn_like(found)
    assert_close(
        torch.autograd.grad(found, wanted, grad),
        torch.autograd.grad(expected, wanted, grad.double()),
        rtol=2**-7,
        atol=2**-7,
    )


def test_spmm_gradients_on_a_large_graph_with_unused_edges(device):
    offsets, columns = plain.random_graph(2000, 1500, 12)
    x, values = normal(1500, 20).requires_grad_(), normal(len(columns) + 5).requires_grad_()
    padded = torch.cat([columns.new_full((3,), -1), columns, columns.new_full((2,), -1)])
    grad = normal(2000, 20)
    found = torch.autograd.grad(heddle.spmm(offsets + 3, padded, x, values), (x, values), grad)
    assert_close(found, torch.autograd.grad(plain.spmm(offsets, columns, x, values[3:-2]), (x, values), grad))


@pytest.mark.parametrize("dropout", [0.4, 1.0])
def test_attention_drops_the_same_weights_in_all_its_derivatives(device, dropout):
    offsets, columns = plain.random_graph(7, 9, 3)
    inputs = [normal(7, 2, 3).requires_grad_(), normal(9, 2, 3).requires_grad_(), normal(9, 2, 2).requires_grad_()]

    def attend(*operands):
        torch.manual_seed(5)
        return heddle.graph_attention(offsets, columns, *operands, dropout=dropout)

    assert torch.autograd.gradcheck(attend, inputs, check_forward_ad=True, check_batched_grad=False)
    assert torch.autograd.gradgradcheck(attend, inputs, [normal(7, 2, 2).requires_grad_()], fast_mode=True)


def test_distance_gradient_is_exact_far_from_the_origin_and_finite_on_the_diagonal(device):
    p = (torch.randn(70, 3) + 1e5).requires_grad_()
    (found,) = torch.autograd.grad(heddle.pairwise_distance(p, p).sum(), p)
    (expected,) = torch.autograd.grad(2 * torch.pdist(p.double()).sum(), p)
    assert_close(found, expected, rtol=1e-5, atol=1e-4)


def test_cholesky_gradient_is_pytorchs_for_a_symmetric_function(device):
    b = normal(2, 40, 50).requires_grad_()
    grad = normal(2, 40, 40)
    found = torch.autograd.grad(heddle.cholesky(b @ b.mT)[0], b, grad)
    assert_close(found, torch.autograd.grad(torch.linalg.cholesky(b @ b.mT), b, grad))


def test_a_fully_masked_logsumexp_has_a_gradient_of_zero(device):
    x = torch.full((2, 3), -torch.inf, requires_grad=True)
    assert_close(torch.autograd.grad(heddle.logsumexp(x, 1), x, torch.ones(2))[0], torch.zeros(2, 3))


def test_missing_neighbours_and_weightless_components_leave_gradients_finite(device):
    p, q = normal(3, 2).requires_grad_(), normal(2, 2).requires_grad_()
    for metric in ("euclidean", "cosine"):
        distances, indices = heddle.nearest_neighbors(p, q, 4, metric)
        expected = torch.autograd.grad(heddle.pairwise_distance(p, q, metric).sum(), (p, q))
        assert_close(torch.autograd.grad(distances, (p, q), torch.ones_like(distances)), expected)
        assert (indices[:, 2:] == -1).all()
    weights = q.new_tensor([1, 0]).requires_grad_()
    y = heddle.mixture_log_likelihood(p, weights, q, torch.eye(2).double().expand(2, 2, 2))
    assert_close(torch.autograd.grad(y.sum(), (p, weights)), ((q[0] - p).detach(), q.new_tensor([3, 0])))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_near_points_in_many_dimensions_have_right_gradients(device, dtype):
    q = (torch.randn(70, 80) + 10).to(dtype).requires_grad_()
    p = (q.detach() + 0.05 * torch.randn(70, 80)).to(dtype).requires_grad_()
    grad = (torch.eye(70) + 0.01 * torch.randn(70, 70)).to(dtype)
    found = torch.autograd.grad(heddle.pairwise_distance(p, q), (p, q), grad)
    expected = torch.autograd.grad(plain.distances(p.double(), q.double()), (p, q), grad.double())
    assert_close(found, expected)


def test_a_product_keeps_x_only_for_the_gradient_of_its_values(device):
    offsets, columns = plain.random_graph(7, 9, 3)
    x, values = normal(9, 2).requires_grad_(), normal(len(columns))
    overwritten = x.clone()
    y = heddle.spmm(offsets, columns, overwritten, values)
    overwritten.zero_()
    assert_close(torch.autograd.grad(y.sum(), x), torch.autograd.grad(plain.spmm(offsets, columns, x, values).sum(), x))


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("name", "place", "subject"), [("em_step", 0, "mixture_update"), ("gcn_aggregate", 3, "degrees")]
)
def test_a_missing_gradient_raises_only_when_it_is_asked_for(device, name, place, subject, compiled):
    case = CASES[name]
    tensors = list(case.make())
    tensors[place] = tensors[place].double().requires_grad_()
    y = (torch.compile(case.ours, backend="aot_eager", fullgraph=True) if compiled else case.ours)(*tensors)
    with pytest.raises(NotImplementedError, match=f"no gradient for .*{subject}"):
        y.sum().backward()


def test_distance_gradient_of_near_points_in_many_dimensions_keeps_float_accuracy(device):
    q = torch.randn(40, 24) + 100
    p = (q + 1e-3 * torch.randn(40, 24)).requires_grad_()
    (found,) = torch.autograd.grad(heddle.pairwise_distance(p, q).diagonal().sum(), p)
    (expected,) = torch.autograd.grad((p.double() - q.double()).norm(dim=1).sum(), p)
    assert_close(found, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: heddle.softmax(x, 0),
        lambda x: heddle.log_softmax(x, -1),
        lambda x: heddle.gather(x, torch.tensor([2, 0, 2]), 1),
        lambda x: heddle.scatter_add(x, torch.tensor([1, 1, 0]), 0, 5),
    ],
)
def test_compiled_autograd_nodes_agree_with_the_rules_that_transforms_use(device, call):
    x = normal(3, 4).requires_grad_()
    y = call(x)
    grad = torch.randn_like(y)
    assert "CppNode" in y.grad_fn.name()
    assert_close(torch.autograd.grad(y, x, grad), torch.func.vjp(call, x)[1](grad))
