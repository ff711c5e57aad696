#!/usr/bin/env python3
"""On a CUDA GPU: the host's time for a call on tensors, and `slice` forward and backward."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import bromide as br
import slice_in_torch
import torch

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
sys.path.append(str(EXAMPLES / "python"))
import train_slice  # noqa: E402

Slicer = Callable[[torch.Tensor, torch.Tensor], Any]


def batch_us(work: Callable[[], object], repeats: int, waits: bool) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    if waits:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats * 1e6


def host_times() -> None:
    """Batches are short enough for the driver's queue, so the host never waits.

    The calls take turns, since a shared host's speed drifts.
    """
    calls: dict[str, Callable[[], object]] = {}
    for name in "unsharp", "hist":
        program = br.load(EXAMPLES / f"{name}.pipe").compile("cuda")
        dtype = getattr(torch, program.parameters[0].type.array_name)
        image = torch.ones((3, 2560, 1536), dtype=dtype, device="cuda")
        label = f"{name} ({len(program.benchmark(image, seconds=0.01).kernels)} kernels)"
        calls[label] = partial(program, image)
        calls[f"{label}, out="] = partial(program, image, out=program(image))
    calls["torch.add"] = partial(torch.add, image, 1)
    calls["torch.add, out="] = partial(torch.add, image, 1, out=image.clone())
    rounds = [[batch_us(call, 100, False) for call in calls.values()] for _ in range(200)]
    for label, samples in zip(calls, zip(*rounds, strict=True), strict=True):
        low, middle, high = statistics.quantiles(samples)
        print(f"{label}: {middle:.1f} us of host time (quartiles {low:.1f} and {high:.1f})")


def training_times(width: int, height: int) -> None:
    photo = torch.from_numpy(br.load_image(EXAMPLES / "coffee.png")).cuda()
    photo = torch.nn.functional.interpolate(photo[None].float(), (height, width), mode="bilinear")
    photo = photo[0].round().byte()
    grid = train_slice.neutral_grid(photo)
    grid = (grid + 0.05 * torch.randn_like(grid)).requires_grad_()
    adjoint = torch.randn(photo.shape, device="cuda")

    def step(slicer: Slicer) -> torch.Tensor:
        return torch.autograd.grad(slicer(grid, photo), grid, adjoint)[0]

    contestants: dict[str, Slicer] = {"Bromide": train_slice.slicer()}
    for form in slice_in_torch.gathered, slice_in_torch.sampled:
        contestants[f"torch.compile, {form.__name__}"] = torch.compile(form)
    expected = step(slice_in_torch.gathered)
    for name, slicer in contestants.items():
        error = float((step(slicer) - expected).abs().max() / expected.abs().max())
        if not error < 1e-3:
            sys.exit(f"{name}'s gradient differs from eager PyTorch's by {error:.1e}")
        us = statistics.median(batch_us(partial(step, slicer), 5, True) for _ in range(21))
        print(f"{name}: {us:.0f} us forward and backward; the gradient differs by {error:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=(4032, 3024), metavar=("W", "H"))
    options = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    host_times()
    training_times(*options.size)


if __name__ == "__main__":
    main()
