import plain
import pytest
import torch
from cases import CASES, converted, positive_definite
from torch import nn
from torch.testing import assert_close

import heddle_torch as heddle

TOLERANCES = {torch.float64: 1e-12, torch.float32: 1e-5, torch.float16: 2**-8, torch.bfloat16: 2**-5}


def assert_near(found, expected):
    """Within a few roundings of the largest value."""
    assert_close(found.double(), expected, rtol=0, atol=TOLERANCES[found.dtype] * float(expected.abs().max()))


def spread_out(x):
    """The same values, column-major, with gaps and off any alignment."""
    reverse = list(range(x.dim()))[::-1]
    storage = x.new_zeros([2 * x.shape[axis] + 1 for axis in reverse]).permute(reverse)
    return storage[(slice(1, None, 2),) * x.dim()].copy_(x)


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("name", CASES)
def test_matches_plain_pytorch(device, name, dtype):
    case = CASES[name]
    tensors = converted(case.make(), dtype)
    if dtype.itemsize == 2 and not case.takes_16_bits:
        with pytest.raises(RuntimeError, match=r"must be one of \[Float, Double\]"):
            case.ours(*tensors)
        return
    found = case.ours(*tensors)
    assert (found.dtype, found.device.type) == (dtype, device)
    assert_near(found, case.theirs(*converted(tensors, torch.float64)))


@pytest.mark.parametrize("name", CASES)
def test_takes_tensors_that_are_not_contiguous(device, name):
    case = CASES[name]
    tensors = [spread_out(each) for each in converted(case.make(), torch.float32)]
    assert not any(each.is_contiguous() for each in tensors)
    assert_near(case.ours(*tensors), case.theirs(*converted(tensors, torch.float64)))


def test_takes_broadcast_and_empty_tensors(device):
    x = torch.randn(1, 5).expand(4, 5)
    assert_close(heddle.logsumexp(x, 0), x.logsumexp(0))
    assert_close(heddle.logsumexp(torch.empty(3, 0), 1), torch.full((3,), -torch.inf))
    assert heddle.pairwise_distance(torch.empty(0, 3), torch.ones(2, 3)).shape == (0, 2)
    no_edges = torch.zeros(3, dtype=torch.int64), torch.empty(0, dtype=torch.int64)
    assert_close(heddle.spmm(*no_edges, x), torch.zeros(2, 5))
    assert_close(heddle.cholesky(torch.empty(2, 0, 0))[1], torch.zeros(2, dtype=torch.int32))


def test_takes_no_axes_and_very_many(device):
    for shape in [(), (2, 1, 3, 2, 1, 2, 2, 3)]:
        x = torch.randn(shape, requires_grad=True)
        index = torch.zeros(shape, dtype=torch.int64)
        for name, *arguments in [("logsumexp", -1, True), ("softmax", 0), ("log_softmax", -1)]:
            results = [getattr(library, name)(x, *arguments) for library in (heddle, torch)]
            assert_close(*[(y, torch.autograd.grad(y.sin().sum(), x)) for y in results])
        assert_close(*[(y, torch.autograd.grad(y.sum(), x)) for y in (heddle.gather(x, index, 0), x.gather(0, index))])
    assert_close(heddle.pairwise_distance(x, x[0] + 1), plain.distances(x, x[0] + 1))
    a, b = positive_definite(2, 1, 3, 2, 2, 3, 3), torch.ones(3).double()
    assert_close(heddle.cholesky_solve(heddle.cholesky(a)[0], b), torch.linalg.solve(a, b))
    layers, z = plain.TriangleUpdate(3, 4, "incoming"), x.detach()
    assert_close(heddle.triangle_update(z, layers, "incoming"), layers(z))


def test_softmax_gives_float32_from_16_bits_without_rounding(device):
    x = torch.randn(4, 50).bfloat16()
    assert_close(heddle.softmax(x, 1, torch.float32), x.softmax(1, torch.float32))
    assert_close(heddle.log_softmax(x, 1, dtype=torch.float64), x.log_softmax(1, torch.float64))


def test_gives_indices_and_counts(device):
    p, q = torch.randn(2, 6, 3), torch.randn(9, 3)
    assert torch.equal(heddle.nearest_neighbors(p, q, 4)[1], plain.distances(p, q).argsort()[..., :4])
    mixture = CASES["mixture"].make()
    assert torch.equal(heddle.mixture_labels(*mixture), plain.mixture_terms(*mixture).argmax(-1))
    assert heddle.invert_permutation(torch.tensor([2, 0, 1])).tolist() == [1, 2, 0]
    offsets, columns = torch.tensor([0, 3, 3]), torch.tensor([1, 0, 1])
    assert [each.tolist() for each in heddle.count_degrees(offsets, columns, 3)] == [[3, 0], [1, 2, 0]]
    least = heddle.spmm_extreme(offsets, columns, torch.tensor([[5.0, 1], [2, 3]]), reduce="min")
    assert [each.tolist() for each in least] == [[[2, 1], [0, 0]], [[0, 1], [-1, -1]]]


def test_statistics_add_up_over_batches(device):
    points, *mixture, _ = CASES["em_step"].make()
    statistics = sum(heddle.mixture_statistics(part, *mixture) for part in points.split(15))
    assert_close(heddle.mixture_update(statistics, *mixture), heddle.mixture_em_step(points, *mixture)[:3])


def test_takes_a_lazily_negated_tensor(device):
    x = torch.randn(4, 5, dtype=torch.complex64).conj().imag
    assert x.is_neg()
    assert_close(heddle.logsumexp(x, 1), x.logsumexp(1))


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int16, torch.int64, torch.complex64], ids=str)
def test_gather_moves_any_small_element(device, dtype):
    x = torch.randint(3, (50, 70)).to(dtype)
    index = torch.randperm(70)
    assert torch.equal(heddle.gather(x, index, 1), x[:, index])


def test_cholesky_reports_the_minor_that_fails(device):
    factor, info = heddle.cholesky(torch.tensor([[[4.0, 0], [2, 2]], [[1, 0], [2, 1]]]))
    assert info.tolist() == [0, 2]
    assert factor[0].tolist() == [[2, 0], [1, 1]]
    assert factor[1].isnan().all()


@pytest.mark.parametrize("types", [(torch.int32, torch.int32), (torch.int32, torch.int64)], ids=str)
def test_sorts_and_transposes_edges(device, types):
    rows, columns = torch.tensor([2, 0, 2], dtype=types[0]), torch.tensor([3, 1, 0], dtype=types[1])
    offsets, sorted_columns, order = heddle.coo_to_csr(rows, columns, 3)
    assert offsets.dtype == types[1]
    assert [offsets.tolist(), sorted_columns.tolist(), order.tolist()] == [[0, 1, 1, 3], [1, 3, 0], [1, 0, 2]]
    transposed = heddle.csr_transpose(offsets, sorted_columns, 4)
    assert [each.tolist() for each in transposed] == [[0, 1, 2, 2, 3], [2, 0, 2], [2, 0, 1]]


@torch.no_grad()
@pytest.mark.parametrize("affine", [True, False])
def test_gated_linear_takes_modules(device, affine):
    norm, value, gate = nn.LayerNorm(24, 1e-2, affine), nn.Linear(24, 10), nn.Linear(24, 10, bias=False)
    x, mask = torch.randn(3, 7, 24), torch.rand(3, 7)
    expected = value(norm(x)) * gate(norm(x)).sigmoid() * mask[..., None]
    assert_close(heddle.gated_linear(x, norm, value, gate, mask), expected)


@torch.no_grad()
def test_triangle_update_takes_one_map_in_bf16_with_float_norms(device):
    layers = plain.TriangleUpdate(32, 16, "outgoing", bias=False).bfloat16()
    layers.norm_in.float()
    z, mask = torch.randn(9, 9, 32).bfloat16(), torch.rand(9, 9) > 0.2
    found = heddle.triangle_update(z, layers, "outgoing", mask)
    assert_near(found, layers.double()(z.double(), mask))
