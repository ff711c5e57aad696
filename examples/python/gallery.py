#!/usr/bin/env python3
"""Runs example pipelines on a photograph, and writes the pictures of docs/gallery.md."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bromide as br
import numpy as np

EXAMPLES = Path(__file__).resolve().parents[1]


def pictures(photo: Any) -> Iterator[tuple[str, Any]]:
    def run(name: str, *arrays: Any, **scalars: float) -> Any:
        return br.load(EXAMPLES / f"{name}.pipe").compile()(*arrays, **scalars)

    colour = (photo / 255).astype(np.float32)
    _, height, width = photo.shape
    noisy = colour + np.random.default_rng(0).normal(0, 0.08, photo.shape).astype(np.float32)
    left_half = np.broadcast_to(np.arange(width) < width // 2, (height, width)).astype(np.float32)

    yield "photo", photo
    yield "spotlight", run("spotlight", colour)
    yield "hist", run("hist", photo)
    yield "local_laplacian", run("local_laplacian", photo.astype(np.uint16) * 257, alpha=0.25)
    yield "noisy", noisy
    yield "nl_means", run("nl_means", noisy, sigma=1.2)
    yield "bilateral_grid", run("bilateral_grid", colour.mean(0))
    yield "harris", np.sqrt(np.abs(run("harris", colour))) * 30
    yield "iir_blur", run("iir_blur", colour, alpha=0.1)
    yield "max_filter", run("max_filter", colour)
    yield "pyramid_blend", run("pyramid_blend", colour, colour[::-1], left_half)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photo", type=Path, default=EXAMPLES / "coffee.png")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    shrink = br.load(EXAMPLES / "lanczos.pipe").compile()
    for name, picture in pictures(br.load_image(options.photo, br.UInt(8))[:3]):
        if picture.dtype != np.uint8:
            white = 65535 if picture.dtype == np.uint16 else 1
            picture = (np.clip(picture / white, 0, 1) * 255 + 0.5).astype(np.uint8)
        in_colour = np.broadcast_to(picture, (3, *picture.shape[-2:]))
        br.save_image(shrink(in_colour), options.folder / f"{name}.jpg")


if __name__ == "__main__":
    main()
