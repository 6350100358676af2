"""Loads the compiled operators."""

from pathlib import Path

import torch

_HERE = Path(__file__).parent
_RELEASE = torch.__version__.split(".")[:2]
# PyTorch's C++ interface changes with each minor release, so setup.py names the binary after the one that it built for.
_BINARY = _HERE / f"_operators_{'_'.join(_RELEASE)}.abi3.so"
if not _BINARY.exists():
    raise ImportError(
        f"heddle_torch in {_HERE} was not built for PyTorch {'.'.join(_RELEASE)}: install it again from source, with "
        "`pip install --no-cache-dir --force-reinstall --no-deps`"
    )
torch.ops.load_library(_BINARY)
ops = torch.ops.heddle


def get_include() -> str:
    """The folder of Heddle's C++ headers, for building an extension of your own."""
    return str(_HERE / "include")


def synchronize(device: torch.device | str | int | None = None) -> None:
    """Waits for a GPU, by default the current one, and raises if an operator has met bad data there."""
    where = torch.device("cuda" if device is None else device)
    if where.type == "cuda" and torch.cuda.is_initialized():
        torch.cuda.synchronize(where)
        ops.check(where)
