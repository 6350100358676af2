"""Loads the compiled operators."""

from pathlib import Path

import torch

_BINARY = Path(__file__).with_name("_operators.abi3.so")
if not _BINARY.exists():
    raise ImportError(f"{_BINARY} is missing: build it with `pip install ./python`")
torch.ops.load_library(_BINARY)
ops = torch.ops.heddle
