import os
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import heddle_torch

ROOT = Path(__file__).resolve().parents[2]


def calls_of(run):
    """The calls of our operators that run() makes, as a list of each operator's arguments."""
    calls = {}

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            if op.namespace == "heddle":
                calls.setdefault(op, []).append(args)
            return op(*args, **(kwargs or {}))

    with Recorder():
        run()
    return calls


def require_gpu():
    if torch.cuda.is_available():
        return
    if os.environ.get("HEDDLE_REQUIRE_GPU") == "1":
        pytest.fail("HEDDLE_REQUIRE_GPU=1, but there is no GPU")
    pytest.skip("no GPU")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(int(os.environ.get("HEDDLE_SEED", 0)))
    yield
    heddle_torch.synchronize()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """Makes each device in turn the default for new tensors."""
    if request.param == "cuda":
        require_gpu()
    with torch.device(request.param):
        yield request.param


@pytest.fixture
def gpu():
    require_gpu()
    with torch.device("cuda"):
        yield


@pytest.fixture
def data_file():
    def find(name):
        path = Path(os.environ.get("HEDDLE_DATA_DIR", ROOT.parent / "shared" / "data")) / name
        if not path.exists():
            pytest.skip(f"there is no $HEDDLE_DATA_DIR/{name}")
        return path

    return find
