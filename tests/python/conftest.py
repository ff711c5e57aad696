import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
HAS_GPU = Path("/dev/nvidiactl").exists()

os.environ["BROMIDE_TARGET"] = "cpu"
os.environ["BROMIDE_DB"] = "off"
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
if not HAS_GPU and "STANDIN_DRIVER" in os.environ:
    os.environ["BROMIDE_CUDA_DRIVER"] = os.environ["STANDIN_DRIVER"]
    os.environ["BROMIDE_CUDA_COMPILER"] = os.environ["STANDIN_COMPILER"]


@pytest.fixture
def examples():
    return ROOT / "examples"


@pytest.fixture
def gpu():
    if not HAS_GPU:
        pytest.skip("no NVIDIA GPU")
