#!/usr/bin/env python3
"""Checks the 13 workloads and ResNet-18 as they are compiled for phones, with textures.

Each is compiled into an Android bundle for each profile, run by bromide-run on this machine's
OpenCL device or on a phone, and compared with the reference evaluator. Any fall-back is a failure.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from phone import ROOT, Failure, Phone, Words, add_phone_options, output_of, repeated, write_inputs
from resnet18 import resnet18

WORKLOADS = [
    *("blur", "unsharp", "harris", "hist", "max_filter", "bilateral_grid", "bgu"),
    *("local_laplacian", "nl_means", "iir_blur", "stencil_chain", "conv_layer", "slice"),
    "resnet18",
]
GROUP_THREADS = {"adreno": 128, "mali": 64}
# A result with no more than this share of wrong elements gets a second run in strict precision.
MOST_TIPPED = 1e-3


@dataclass
class Sizes:
    """Images keep the schedule for their estimates. The other two have their sizes built in."""

    image: str | None
    conv_layer: tuple[int, int, int]
    network_side: int


SIZES = {
    "full": Sizes(None, (100, 80, 5), 224),
    "medium": Sizes("1043x277", (44, 36, 2), 224),
    "small": Sizes("75x35", (6, 4, 1), 32),
}


def write_source(name: str, options: argparse.Namespace, folder: Path) -> tuple[Path, list[str]]:
    """The pipeline's file, and the options for making up its inputs."""
    sizes = SIZES[options.sizes]
    if name == "resnet18":
        if options.resnet:
            return options.resnet, []
        (folder / "resnet18.onnx").write_bytes(resnet18(sizes.network_side))
        return folder / "resnet18.onnx", []
    example = ROOT / "examples" / f"{name}.pipe"
    if name != "conv_layer":
        return example, [f"--size={sizes.image}"] if sizes.image else []
    width, height, batch = sizes.conv_layer
    text = example.read_text().replace("102, 82, 5]", f"{width + 2}, {height + 2}, {batch}]")
    (folder / example.name).write_text(text.replace("100, 80, 5]", f"{width}, {height}, {batch}]"))
    return folder / example.name, []


class Checker:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.phone = Phone(options) if options.phone else None
        self.runner = options.runner or Path(options.bromide).with_name("bromide-run")
        # A device that cannot show a buffer as an image then gets a copy of it in one.
        self.settings = ["BROMIDE_OPENCL_TEXTURES=always", "BROMIDE_CACHE=off"]
        self.settings += ["BROMIDE_CONSERVATIVE=1"] if options.conservative else []

    def device(self) -> str:
        if self.phone:
            return self.phone.device("opencl")[1]
        listing = output_of([*self.launcher("mali"), self.runner, "--devices"])
        return "".join(re.findall(r"^opencl: \S+: (.*)$", listing, re.MULTILINE))

    def launcher(self, profile: str) -> Words:
        if not self.options.oclgrind:
            return ["env", *self.settings]
        limits = ["--max-wgsize", str(GROUP_THREADS[profile]), "--local-mem-size", "32768"]
        limits += ["--global-mem-size", str(1 << 30)]
        return ["env", *self.settings, "oclgrind", "--data-races", "--max-errors", "3", *limits]

    def run(self, profile: str, bundle: Path, inputs: list[Path], result: Path) -> str:
        if not self.phone:
            files = [f"--model={bundle}", *repeated("--input", inputs), f"--output={result}"]
            return output_of([*self.launcher(profile), self.runner, "--device=opencl", *files])
        names = [path.name for path in inputs]
        for path in [bundle, *inputs]:
            self.phone.push(path, path.name)
        files = [f"--model={bundle.name}", *repeated("--input", names), f"--output={result.name}"]
        messages = self.phone.run(["--device=opencl", *files], self.settings)
        self.phone.pull(result.name, result)
        self.phone.shell(["rm", bundle.name, result.name, *names])
        return messages

    def check(self, name: str, profile: str, precision: str, folder: Path) -> str:
        bromide, bundle, result = self.options.bromide, folder / "a.bundle", folder / "result.npy"
        source, size = write_source(name, self.options, folder)
        precision = f"--precision={precision}"
        target = f"--target=arm-64-android-opencl-{profile}-textures"
        output_of([bromide, "compile", source, target, precision, "--db=off", "-o", bundle])
        first_variant = output_of([bromide, "inspect", bundle]).split("  variant ")[1]
        kernels = re.findall(r"^    kernel .*", first_variant, re.MULTILINE)
        textured = sum("with textures" in kernel for kernel in kernels)
        if textured == 0:
            raise Failure("no kernel reads a texture")
        inputs = write_inputs(bromide, [source], size, folder / "inputs")
        if messages := self.run(profile, bundle, inputs, result):
            raise Failure(messages[:3000])
        output_of([bromide, "check", source, precision, *repeated("--input", inputs), "-o", result])
        if self.options.conservative:
            return "the conservative variant"
        return f"{textured} of {len(kernels)} kernels read textures"

    def check_twice_if_close(self, name: str, profile: str, folder: Path) -> str:
        """A fused multiplication can tip an index that comes from a float, on any device."""
        try:
            return self.check(name, profile, self.options.precision, folder)
        except Failure as failure:
            found = re.search(r"in (\d+) of (\d+) elements", str(failure))
            if not found or int(found[1]) > MOST_TIPPED * int(found[2]):
                raise
        verdict = self.check(name, profile, "strict", folder)
        return f"{verdict}, in strict precision; otherwise it differs {found[0]}"

    def passes(self, case: tuple[str, str]) -> bool:
        start = time.monotonic()
        try:
            with tempfile.TemporaryDirectory() as folder:
                verdict = f"right: {self.check_twice_if_close(*case, Path(folder))}"
        except Failure as failure:
            verdict = f"FAILED: {failure}"
        print(f"{case[0]:16}{case[1]:7}{time.monotonic() - start:4.0f} s  {verdict}\n", end="")
        sys.stdout.flush()
        return verdict.startswith("right")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--profiles", nargs="+", choices=GROUP_THREADS, default=list(GROUP_THREADS))
    parser.add_argument("--sizes", choices=SIZES, help="full, or under Oclgrind small")
    parser.add_argument("--conservative", action="store_true", help="run that variant instead")
    parser.add_argument("--precision", default="default")
    parser.add_argument(
        "--resnet", type=Path, help="a model, in place of the one with seeded weights"
    )
    parser.add_argument("--jobs", type=int, default=max(len(os.sched_getaffinity(0)) // 2, 1))
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--oclgrind", action="store_true", help="with each profile's limits")
    place.add_argument("--phone", action="store_true", help="over adb")
    add_phone_options(parser)
    options = parser.parse_args()
    options.sizes = options.sizes or ("small" if options.oclgrind else "full")
    try:
        checker = Checker(options)
        print(f"Device: {checker.device()}\nSizes: {options.sizes}", flush=True)
    except Failure as failure:
        print(f"mobile_workloads.py: {failure}", file=sys.stderr)
        return 1
    cases = [(name, profile) for name in options.workloads for profile in options.profiles]
    with ThreadPoolExecutor(1 if options.phone else options.jobs) as pool:
        right = sum(pool.map(checker.passes, cases))
    print(f"{right} of {len(cases)} are right.")
    return 0 if right == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
