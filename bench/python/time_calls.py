#!/usr/bin/env python3
"""On a CUDA GPU: the host's time for a call on tensors, and `slice` forward and backward."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bromide as br
import slice_in_torch
import torch

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
sys.path.append(str(EXAMPLES / "python"))
import train_slice  # noqa: E402

Slicer = Callable[[torch.Tensor, torch.Tensor], Any]


def median_us(work: Callable[[], object], repeats: int, waits: bool) -> float:
    samples = []
    for _ in range(21):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        if waits:
            torch.cuda.synchronize()
        samples.append((time.perf_counter() - start) / repeats * 1e6)
    return statistics.median(samples[2:])


def host_times() -> None:
    """Batches are short enough for the driver's queue, so the host never waits."""
    for name, shape in ("unsharp", (3, 2560, 1536)), ("hist", (3, 2560, 1536)):
        program = br.load(EXAMPLES / f"{name}.pipe").compile("cuda")
        dtype = getattr(torch, program.parameters[0].type.array_name)
        image = torch.ones(shape, dtype=dtype, device="cuda")
        out = program(image)
        kernels = len(program.benchmark(image, seconds=0.01).kernels)
        new = median_us(lambda: program(image), 100, False)  # noqa: B023
        given = median_us(lambda: program(image, out=out), 100, False)  # noqa: B023
        print(f"{name} ({kernels} kernels): {new:.1f} us of host time, {given:.1f} us with out=")
    print(f"torch.add: {median_us(lambda: torch.add(image, 1), 100, False):.1f} us of host time")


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
        us = median_us(lambda: step(slicer), 5, True)  # noqa: B023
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
