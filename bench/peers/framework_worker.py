"""Runs one of array_programs.py under torch.compile or JAX, in full f32 precision.

Arguments: WORKLOAD DATA_FOLDER torch.compile|JAX. Without a GPU it runs on the CPU.
"""

import functools
import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import array_programs
from .array_programs import Library
from .arrays import fault_in, load_inputs
from .worker import Runner, serve

CALLS_IN_A_GRAPH = 16


def under_torch(program: Callable[..., Any], inputs: list[Any]) -> tuple[Runner, Any]:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # the other cores have workers too
    torch = importlib.import_module("torch")
    functional = torch.nn.functional
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True

    def convolve(features: Any, weights: Any, padding: int, groups: int) -> Any:
        features, weights = features.permute(0, 3, 1, 2), weights.permute(3, 0, 1, 2)
        return functional.conv2d(features, weights, None, 1, padding, 1, groups).permute(0, 2, 3, 1)

    library = Library(
        xp=torch,
        cast=lambda a, dtype: a.to(dtype),
        arange=lambda n: torch.arange(n, dtype=torch.int32, device=device),
        pad_edge=lambda a, n: functional.pad(a[None], (n,) * 4, "replicate")[0],
        softmax=lambda a: torch.softmax(a, -1),
        convolve=convolve,
    )
    # PyTorch has no arithmetic on u16. The blur's sums fit in i16.
    tensors = [
        torch.from_numpy(a.view("int16") if a.dtype == "uint16" else a).to(device) for a in inputs
    ]
    compiled = torch.compile(
        lambda *a: program(library, *a).contiguous(), fullgraph=True, dynamic=False
    )
    result = compiled(*tensors)
    if device == "cpu":
        return Runner(lambda: compiled(*tensors), lambda: None), result.numpy()

    # Our own graph reads the inputs in place; the mode "reduce-overhead" would copy them first.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CALLS_IN_A_GRAPH):
            del result  # so that each call writes the same memory
            result = compiled(*tensors)
    graph.replay()

    def replay(kept: Any = (tensors, result)) -> None:
        graph.replay()

    return Runner(replay, torch.cuda.synchronize, CALLS_IN_A_GRAPH), result.cpu().numpy()


def under_jax(program: Callable[..., Any], inputs: list[Any]) -> tuple[Runner, Any]:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = importlib.import_module("jax")
    jax.config.update("jax_default_matmul_precision", "highest")

    def convolve(features: Any, weights: Any, padding: int, groups: int) -> Any:
        return jax.lax.conv_general_dilated(
            features,
            weights,
            (1, 1),
            [(padding, padding)] * 2,
            dimension_numbers=("NHWC", "IHWO", "NHWC"),
            feature_group_count=groups,
        )

    library = Library(
        xp=jax.numpy,
        cast=lambda a, dtype: a.astype(dtype),
        arange=jax.numpy.arange,
        pad_edge=lambda a, n: jax.numpy.pad(a, n, "edge"),
        softmax=jax.nn.softmax,
        convolve=convolve,
    )
    arrays = [jax.device_put(a) for a in inputs]
    compiled = jax.jit(functools.partial(program, library))
    latest = [compiled(*arrays)]

    def start() -> None:
        latest[0] = compiled(*arrays)

    return Runner(start, lambda: latest[0].block_until_ready()), jax.device_get(latest[0])


def main() -> None:
    name, data, *variants = sys.argv[1:]

    def prepare(variant: str) -> Runner:
        under = under_jax if variant == "JAX" else under_torch
        runner, result = under(getattr(array_programs, name), load_inputs(name, Path(data)))
        if fault := fault_in(result, name, Path(data)):
            raise RuntimeError(fault)
        return runner

    serve(variants, prepare)


if __name__ == "__main__":
    main()
