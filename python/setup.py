"""Builds the operators in csrc/ against the Heddle headers of this repository."""

import os
from pathlib import Path

import torch
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

HERE = Path(__file__).resolve().parent


def default_architecture() -> str:
    """The first GPU's, or Hopper's without one. PyTorch's own default would leave out the wgmma kernels."""
    major, minor = torch.cuda.get_device_capability() if torch.cuda.is_available() else (9, 0)
    return f"{major}.{minor}{'a' if major == 9 else ''}"


os.environ.setdefault("TORCH_CUDA_ARCH_LIST", default_architecture())
setup(
    ext_modules=[
        CUDAExtension(
            "heddle_torch._operators",
            sorted(f"csrc/{source.name}" for source in HERE.glob("csrc/*.cu")),
            include_dirs=[str(HERE.parent / "include")],
            depends=[str(header) for header in HERE.parent.glob("include/**/*.cuh")],
            libraries=["cublasLt"],
            extra_compile_args={"cxx": [], "nvcc": ["-O2"]},
            extra_link_args=["-s"],
            py_limited_api=True,
        )
    ],
    cmdclass={"build_ext": BuildExtension},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
