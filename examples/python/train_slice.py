#!/usr/bin/env python3
"""Trains the bilateral grid of `slice` to imitate a photo edit, and writes a comparison.

The grid holds an affine colour transform for each 32 x 32 pixels and 32 levels of red.
"""

import argparse
import functools
from pathlib import Path

import bromide as br
import bromide.torch
import torch

EXAMPLES = Path(__file__).resolve().parents[1]
CELL, LEVELS, COEFFICIENTS = 32, 9, 12


@functools.cache
def slicer() -> bromide.torch.Operator:
    """slice.pipe up to its rounding to bytes, which has no gradient."""
    pipeline = br.Pipeline.load(EXAMPLES / "slice.pipe")
    image = pipeline.parameter("image")
    assert isinstance(image, br.ImageParam)
    x, y, c = br.vars("x y c")
    colours = br.Func("colours")
    colours[x, y, c] = pipeline.get_func("mapped")[x, y, c]
    for d in range(3):
        colours.output_buffer().dim(d).set_bounds(0, 3 if d == 2 else image.dim(d).extent())
    return bromide.torch.operator(colours)


def neutral_grid(photo: torch.Tensor) -> torch.Tensor:
    _, height, width = photo.shape
    cells = (LEVELS, (height - 1) // CELL + 2, (width - 1) // CELL + 2)
    identity = torch.eye(3, 4, device=photo.device).reshape(COEFFICIENTS, 1, 1, 1)
    return identity.repeat(1, *cells)


def edit(photo: torch.Tensor) -> torch.Tensor:
    """What is to be imitated: lifted shadows, cool tones in them, and a vignette."""
    colour = (photo / 255) ** 0.6
    shadow = 1 - colour.mean(0)
    tint = torch.tensor([-0.25, 0.05, 0.3], device=photo.device)[:, None, None]
    down, across = (torch.linspace(-1, 1, n, device=photo.device) for n in shadow.shape)
    vignette = 1 - 0.35 * (down[:, None] ** 2 + across**2)
    return ((colour + tint * shadow**2) * vignette).clamp(0, 1)


def train(photo: torch.Tensor, goal: torch.Tensor, steps: int) -> tuple[torch.Tensor, list[float]]:
    grid = neutral_grid(photo).requires_grad_()
    optimiser = torch.optim.Adam([grid], lr=0.02)
    losses = []
    for _ in range(steps):
        optimiser.zero_grad()
        loss = torch.nn.functional.mse_loss(slicer()(grid, photo), goal)
        loss.backward()
        optimiser.step()
        losses.append(loss.detach())
    return grid.detach(), [float(loss) for loss in losses]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", type=Path, default=EXAMPLES / "coffee.png")
    parser.add_argument("-o", "--output", type=Path, default=Path("trained.png"))
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    photo = torch.from_numpy(br.load_image(options.photo, br.UInt(8)))[:3].to(device)
    goal = edit(photo)
    grid, losses = train(photo, goal, options.steps)
    print(f"mean squared error on {device}: {losses[0]:.2e} at first, {losses[-1]:.2e} at last")
    br.save_image(torch.cat([photo / 255, goal, slicer()(grid, photo)], 2), options.output)
    print(f"{options.output} shows the photo, the edit and the grid's imitation of it")


if __name__ == "__main__":
    main()
