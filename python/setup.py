"""Builds the operators in csrc/ against the Heddle headers of this repository."""

import os
from pathlib import Path

import torch
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

HERE = Path(__file__).resolve().parent
IS_QUICK = os.environ.get("HEDDLE_QUICK_BUILD") == "1"  # for tests on a machine that cannot run the kernels
BUILD = Path("build", "quick" if IS_QUICK else "optimized")


def default_architecture() -> str:
    """The first GPU's, or Hopper's without one. PyTorch's own default would leave out the wgmma kernels."""
    major, minor = torch.cuda.get_device_capability() if torch.cuda.is_available() else (9, 0)
    return f"{major}.{minor}{'a' if major == 9 else ''}"


def write_units() -> list[str]:
    """Deals the sources out to one translation unit for each job, since parsing PyTorch's headers is slow."""
    sources = sorted(HERE.glob("csrc/*.cu"))
    jobs = min(int(os.environ.get("MAX_JOBS") or len(os.sched_getaffinity(0))), len(sources))
    (HERE / BUILD).mkdir(parents=True, exist_ok=True)
    units = [BUILD / f"unit_{job}_of_{jobs}.cu" for job in range(jobs)]
    for job, unit in enumerate(units):
        text = "".join(f'#include "{source}"\n' for source in sources[job::jobs])
        if not (HERE / unit).exists() or (HERE / unit).read_text(encoding="utf-8") != text:
            (HERE / unit).write_text(text, encoding="utf-8")
    return list(map(str, units))


os.environ.setdefault("TORCH_CUDA_ARCH_LIST", default_architecture())
setup(
    ext_modules=[
        CUDAExtension(
            "heddle_torch._operators",
            write_units(),
            include_dirs=[str(HERE.parent / "include")],
            depends=[str(each) for each in (*HERE.parent.glob("include/**/*.cuh"), *HERE.glob("csrc/*"))],
            libraries=["cublasLt"],
            extra_compile_args={"cxx": [], "nvcc": ["-O0", "--Ofast-compile=max"] if IS_QUICK else ["-O2"]},
            extra_link_args=["-s"],
            py_limited_api=True,
        )
    ],
    cmdclass={"build_ext": BuildExtension},
    options={"build": {"build_base": str(BUILD)}, "bdist_wheel": {"py_limited_api": "cp310"}},
)
