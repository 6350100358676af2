"""Builds the operators in csrc/ for the PyTorch that is installed."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from setuptools import setup

HERE = Path(__file__).resolve().parent
INCLUDE = Path("src", "heddle_torch", "include")  # in the repository, a link to its headers
IS_QUICK = os.environ.get("HEDDLE_QUICK_BUILD") == "1"  # for tests on a machine that cannot run the kernels
BUILD = Path("build", "quick" if IS_QUICK else "optimized")
OLDEST_PYTORCH = (2, 11)
MOST_UNITS = 8  # each parses PyTorch's headers, which takes half a minute


def reach_installed_pytorch() -> bool:
    """pip hides the user's packages from a build, by environment variables that `python -E` ignores."""
    if not find_spec("torch"):
        program = "import importlib.util as u; s = u.find_spec('torch'); print(s.origin if s else '')"
        if origin := subprocess.check_output([sys.executable, "-E", "-c", program], text=True).strip():
            sys.path.append(str(Path(origin).parents[1]))
    return find_spec("torch") is not None


def write_units() -> list[str]:
    """Deals the sources out to one translation unit for each job."""
    sources = sorted(HERE.glob("csrc/*.cu"))
    jobs = min(int(os.environ.get("MAX_JOBS") or len(os.sched_getaffinity(0))), MOST_UNITS)
    (HERE / BUILD).mkdir(parents=True, exist_ok=True)
    units = [BUILD / f"unit_{job}_of_{jobs}.cu" for job in range(jobs)]
    for job, unit in enumerate(units):
        text = "".join(f'#include "../../csrc/{source.name}"\n' for source in sources[job::jobs])
        if not (HERE / unit).exists() or (HERE / unit).read_text(encoding="utf-8") != text:
            (HERE / unit).write_text(text, encoding="utf-8")
    return list(map(str, units))


def for_installed_pytorch() -> dict[str, Any]:
    import torch
    from torch.utils.cpp_extension import BuildExtension, CUDAExtension

    major, minor = map(int, torch.__version__.split(".")[:2])
    if (major, minor) < OLDEST_PYTORCH or torch.version.cuda is None:
        oldest = "{}.{}".format(*OLDEST_PYTORCH)
        sys.exit(f"heddle-torch needs a CUDA build of PyTorch {oldest} or later, and {torch.__version__} is installed")
    # The first GPU's architecture, or Hopper's without one. PyTorch's own default would leave out the wgmma kernels.
    family, member = torch.cuda.get_device_capability() if torch.cuda.is_available() else (9, 0)
    os.environ.setdefault("TORCH_CUDA_ARCH_LIST", f"{family}.{member}{'a' if family == 9 else ''}")
    extension = CUDAExtension(
        f"heddle_torch._operators_{major}_{minor}",
        write_units(),
        include_dirs=[str((HERE / INCLUDE).resolve())],
        depends=[str(each) for each in (*(HERE / INCLUDE).glob("**/*.cuh"), *HERE.glob("csrc/*"))],
        libraries=["cublasLt"],
        extra_compile_args={"cxx": [], "nvcc": ["-O0", "--Ofast-compile=max"] if IS_QUICK else ["-O2"]},
        extra_link_args=["-s"],
        py_limited_api=True,
    )
    return {
        "ext_modules": [extension],
        "cmdclass": {"build_ext": BuildExtension},
        "install_requires": [f"torch=={major}.{minor}.*"],  # a binary works with one minor release
        "options": {"build": {"build_base": str(BUILD)}, "bdist_wheel": {"py_limited_api": "cp310"}},
    }


if reach_installed_pytorch():
    setup(**for_installed_pytorch())
else:  # pip installs this, and runs the file again
    setup(setup_requires=["torch>={}.{}".format(*OLDEST_PYTORCH)])
