import subprocess
import sys

import plain
import pytest
import torch
from cases import CASES, converted
from torch.testing import assert_close

import heddle_torch as heddle


@pytest.mark.parametrize("name", CASES)
def test_runs_on_a_side_stream(gpu, name):
    case = CASES[name]
    given = converted(case.make(), torch.float32)
    expected = case.ours(*given)
    tensors = [torch.zeros_like(each) for each in given]
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # On any other stream, the call would overtake these copies and read zeros.
        torch.cuda._sleep(20_000_000)
        for to, source in zip(tensors, given, strict=True):
            to.copy_(source)
        found = case.ours(*tensors)
    torch.cuda.synchronize()
    assert torch.equal(found, expected)


def test_takes_scratch_from_the_caching_allocator(gpu):
    offsets, columns = plain.random_graph(5000, 5000, 16)
    x, values = torch.randn(5000, 64), torch.randn(len(columns))
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    y = heddle.spmm(offsets, columns, x, values)
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated()
    del y
    assert torch.cuda.memory_allocated() == before


def test_scratch_that_does_not_fit_is_pytorchs_out_of_memory_error(gpu):
    terms, index = torch.ones(1).expand(2**30), torch.zeros(1, dtype=torch.int64).expand(2**30)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(0.05)
    try:
        with pytest.raises(torch.OutOfMemoryError, match="scratch"):
            heddle.scatter_add(terms, index, 0, 100_000)  # so many targets need a sort, which takes 16 GiB
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert heddle.logsumexp(torch.zeros(1), 0).item() == 0


def test_a_bad_index_raises_by_synchronize_and_the_device_still_works(device):
    x = torch.arange(6.0)
    with pytest.raises(RuntimeError, match=r"heddle::gather: index\[1\] is out of range"):
        heddle.gather(x, torch.tensor([0, 6]), 0)
        heddle.synchronize()
    assert heddle.gather(x, torch.tensor([5, 2]), 0).tolist() == [5, 2]


def test_a_bad_column_raises_at_the_next_call(gpu):
    x = torch.ones(3, 2)
    assert heddle.spmm(torch.tensor([0, 2]), torch.tensor([1, -4]), x).tolist() == [[1, 1]]
    with pytest.raises(RuntimeError, match=r"heddle::spmm: columns\[1\] is out of range"):
        heddle.logsumexp(x, 0)
    assert_close(heddle.logsumexp(x, 0), x.logsumexp(0))


def test_refuses_tensors_on_two_devices(gpu):
    with pytest.raises(RuntimeError, match="must share a device, but are on cuda:0 and cpu"):
        heddle.gather(torch.ones(3), torch.tensor([0], device="cpu"), 0)


def test_follows_tensors_to_a_device_that_is_not_current(gpu):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    x = torch.randn(4, 100_000, device="cuda:1")
    assert_close(heddle.logsumexp(x, 1), x.logsumexp(1))
    assert torch.cuda.current_device() == 0


ones = torch.ones
MISUSES = {
    "index is Float but must be Long": lambda: heddle.gather(ones(3), ones(2), 0),
    "Dimension out of range": lambda: heddle.logsumexp(ones(3, 2), 2),
    "is Long but must be one of": lambda: heddle.logsumexp(ones(3).long(), 0),
    "none twice": lambda: heddle.logsumexp(ones(3, 2), (1, -1)),
    r"must be \[..., n, n\]": lambda: heddle.cholesky(ones(3)),
    "exclude each other": lambda: heddle.gather(ones(3), ones(1).long(), 0, wrap_negative=True, fill_negative=0),
    "needs a power": lambda: heddle.pairwise_distance(ones(2, 3), ones(2, 3), "minkowski"),
    "up to 3 sides": lambda: heddle.pairwise_distance(ones(2, 3), ones(2, 3), box=[1] * 9),
    "must be from 0 to 1024": lambda: heddle.nearest_neighbors(ones(2, 3), ones(40, 3), 1025),
    "'sum', 'mean', 'max' or 'min'": lambda: heddle.spmm(ones(2).long(), ones(1).long(), ones(3), reduce="prod"),
    r"must be \[2, edges\]": lambda: heddle.Graph(ones(3, 2).long(), 2),
    "each of the graph's 2 sources": lambda: heddle.Graph(ones(2, 1).long(), 2).spmm(ones(3, 4)),
    "each of the graph's 1 edges": lambda: heddle.Graph(ones(2, 1).long(), 2).spmm(ones(2, 4), ones(2)),
    "'tf32', 'f16' or 'bf16'": lambda: heddle.gated_linear(ones(4), None, ones(2, 4), ones(2, 4), precision="half"),
    "at most 8 bytes": lambda: heddle.gather(ones(3, dtype=torch.complex128), ones(1).long(), 0),
    r"a \[2, 3\] must hold square matrices": lambda: heddle.cholesky(ones(2, 3)),
    "q is Double but must be Float": lambda: heddle.pairwise_distance(ones(2, 3), ones(2, 3).double()),
    r"q is \[2, 4, 2\] but must be \[2, 4, 3\]": lambda: heddle.pairwise_distance(ones(2, 5, 3), ones(2, 4, 2)),
    "must be 'euclidean' or 'manhattan'": lambda: heddle.pairwise_distance(ones(2, 3), ones(2, 3), "taxi"),
    "only the euclidean metric": lambda: heddle.pairwise_distance(ones(2, 3), ones(2, 3), "manhattan", eps=1),
    "one entry more": lambda: heddle.spmm(ones(0).long(), ones(0).long(), ones(2, 3)),
    "only the heads of x": lambda: heddle.spmm(ones(2).long(), ones(1).long(), ones(3, 4), ones(1, 2)),
    "cannot have -1 rows": lambda: heddle.coo_to_csr(ones(2).long(), ones(2).long(), -1),
    "'incoming' or 'outgoing'": lambda: heddle.nn.TriangleUpdate(4, 4, "inward")(ones(2, 2, 4)),
}


@pytest.mark.parametrize("message", MISUSES)
def test_names_what_is_wrong(device, message):
    with pytest.raises((RuntimeError, IndexError, ValueError), match=message):
        MISUSES[message]()


def test_cpu_tensors_leave_cuda_alone():
    program = "import torch, heddle_torch as h; h.logsumexp(torch.ones(2), 0); h.synchronize()\n"
    program += "print(torch.cuda.is_initialized())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
