import os

import pytest
import torch
from conftest import ROOT
from torch.testing import assert_close
from torch.utils import cpp_extension

import heddle_torch as heddle

SOURCE = ROOT / "python" / "rbf_kernel.cu"


@pytest.fixture(scope="module")
def rbf_kernel():
    with pytest.MonkeyPatch.context() as patch:
        if not torch.cuda.is_available() and "TORCH_CUDA_ARCH_LIST" not in os.environ:
            patch.setenv("TORCH_CUDA_ARCH_LIST", "9.0")
        cpp_extension.load("mine", [str(SOURCE)], extra_include_paths=[heddle.get_include()], is_python_module=False)
    return torch.ops.mine.rbf_kernel


def test_the_manual_shows_the_extension_as_it_is():
    assert SOURCE.read_text() in (ROOT / "docs" / "pytorch.md").read_text()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_the_extension_builds_and_is_right(rbf_kernel, device, dtype):
    p, q = torch.randn(40, 70, dtype=dtype).T, torch.randn(50, 40, dtype=dtype)
    assert_close(rbf_kernel(p, q, 0.02), (-0.02 * (p[:, None] - q).square().sum(-1)).exp())
    with pytest.raises(RuntimeError, match=r"q is \[40\] but must have 2 axes"):
        rbf_kernel(p, q[0], 0.02)
