#!/usr/bin/env python3
"""Runs a pipeline on a phone over adb, checks and times it, and fetches its pre-compiled programs.

It leaves NAME.bundle and NAME.programs in the output folder, and NAME.sched if it has tuned.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDER = "/data/local/tmp/bromide"
PRESETS = {"arm64-v8a": "android-arm64", "armeabi-v7a": "android-arm32"}

Words = Sequence[str | Path]


class Failure(Exception):
    """Its text is for the user."""


def output_of(command: Words) -> str:
    """What the command prints, on both of its streams."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    except OSError as error:
        raise Failure(f"cannot start {words[0]}: {error.strerror}") from error
    text = done.stdout.decode(errors="replace")
    if done.returncode != 0:
        raise Failure(f"{shlex.join(words)} failed:\n{text.rstrip()}")
    return text


def repeated(flag: str, values: Words) -> list[str]:
    return [f"{flag}={value}" for value in values]


class Phone:
    """bromide-run in a folder of its own on the phone."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.adb = [options.adb, *(["-s", options.serial] if options.serial else [])]
        output_of([*self.adb, "shell", "-T", f"mkdir -p {FOLDER}"])
        self.push(options.runner or self.build_runner(options.abi), "bromide-run")
        self.shell(["chmod", "755", "bromide-run"])

    def build_runner(self, abi: str | None) -> Path:
        abis = self.shell(["getprop", "ro.product.cpu.abilist"]).strip().split(",")
        usable = [name for name in abis if name in PRESETS and abi in (None, name)]
        if not usable:
            raise Failure(f"the phone runs {', '.join(abis)}, not {abi or ' or '.join(PRESETS)}.")
        preset = PRESETS[usable[0]]
        if not os.environ.get("ANDROID_NDK_HOME"):
            raise Failure(f"set ANDROID_NDK_HOME to build the preset {preset}, or give --runner.")
        print(f"Building bromide-run with the preset {preset}.", flush=True)
        output_of(["cmake", "-S", ROOT, "--preset", preset])
        output_of(["cmake", "--build", ROOT / "build" / preset, "--target", "bromide_run"])
        return ROOT / "build" / preset / "bin/bromide-run"

    def command(self, words: Words) -> list[str]:
        """adb hands its arguments to the phone's shell unquoted."""
        return [*self.adb, "shell", "-T", f"cd {FOLDER} && {shlex.join(map(str, words))}"]

    def shell(self, words: Words) -> str:
        return output_of(self.command(words))

    def run(self, flags: Words, settings: Words = ()) -> str:
        """Without a cache, so that only pre-compiled programs can spare it the compiler."""
        return self.shell(["env", "BROMIDE_CACHE=off", *settings, "./bromide-run", *flags])

    def push(self, path: Path, name: str) -> None:
        output_of([*self.adb, "push", path.absolute(), f"{FOLDER}/{name}"])

    def pull(self, name: str, path: Path) -> None:
        output_of([*self.adb, "pull", f"{FOLDER}/{name}", path.absolute()])

    def device(self, backend: str) -> tuple[str, str]:
        """The target to compile for, and the device's name."""
        listing = self.run(["--devices"])
        found = re.search(rf"^{backend}: (\S+): (.*)$", listing, re.MULTILINE)
        if not found or found[1] == "unavailable":
            raise Failure(f"the phone has no device for {backend}:\n{listing.rstrip()}")
        return found[1], found[2]


def add_phone_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bromide", default=str(ROOT / "build/release/bin/bromide"))
    parser.add_argument("--runner", type=Path, help="bromide-run, in place of the usual build")
    parser.add_argument("--adb", default="adb")
    parser.add_argument("-s", "--serial", help="which phone, if there are several")
    parser.add_argument("--abi", choices=PRESETS, help="by default, the phone's first")


def write_inputs(bromide: str, source: Words, options: Words, folder: Path) -> list[Path]:
    output_of([bromide, "inputs", *source, *options, "-o", folder])
    return sorted(folder.glob("*.npy"), key=lambda path: int(path.stem))


def kernels_compiled(profile: str) -> int:
    found = re.search(r"compile (\d+) kernels", profile)
    if not found:
        raise Failure(f"bromide-run printed no profile:\n{profile}")
    return int(found[1])


def try_pipeline(phone: Phone, options: argparse.Namespace, scratch: Path) -> None:
    bromide, stem = options.bromide, options.output / options.pipeline.stem
    source = [options.pipeline.absolute(), *repeated("--dim", options.dim)]
    source += repeated("--estimate", options.estimate)
    precision = f"--precision={options.precision}"
    params = repeated("--param", options.param)
    target, name = phone.device(options.device)
    target += "-textures" if options.textures else ""
    print(f"Device: {name}\nTarget: {target}", flush=True)
    inputs = write_inputs(bromide, source, repeated("--input", options.input), scratch / "inputs")
    arguments = [*repeated("--input", inputs), *params]
    compiling = [*source, f"--target={target}", precision]
    schedule = options.schedule
    options.output.mkdir(parents=True, exist_ok=True)

    if options.tune:
        print(f"Tuning for up to {options.tune} s.", flush=True)
        tuning = [*compiling, *arguments, f"--seconds={options.tune}", f"--output={stem}.sched"]
        tuning += [f"--remote={shlex.join(phone.command(['./bromide-run', '--serve']))}"]
        tuning += [f"--schedule={schedule}"] if schedule else []
        tuning += [f"--trials={options.trials}"] if options.trials else []
        print(output_of([bromide, "tune", *tuning]), end="")
        schedule = f"{stem}.sched"
    compiling += [f"--schedule={schedule}"] if schedule else []
    print(output_of([bromide, "compile", *compiling, f"--output={scratch}/bundle"]), end="")

    phone.shell(["rm", "-f", "programs"])
    phone.push(scratch / "bundle", "bundle")
    for path in inputs:
        phone.push(path, path.name)
    flags = ["--model=bundle", f"--device={options.device}"]
    count = len(re.findall(r"^  output ", phone.run([*flags, "--dump-meta"]), re.MULTILINE))
    results = [f"result{index}.npy" for index in range(count)]
    flags += [*repeated("--input", [path.name for path in inputs]), *params]
    flags += ["--pre-compiled=programs"] if options.device == "opencl" else []
    print(phone.run(flags), end="")
    # What is checked comes from the pre-compiled programs, as an app's results will.
    timing = ["--profile", "--zero-copy", "--dry-run=2", "--run-count=10"]
    profile = phone.run([*flags, *timing, *repeated("--output", results)])
    print(profile, end="", flush=True)
    if kernels_compiled(profile) > 0:
        raise Failure("the driver did not take its own pre-compiled programs.")

    for result in results:
        phone.pull(result, scratch / result)
    if not options.no_check:
        outputs = repeated("--output", [scratch / result for result in results])
        print(output_of([bromide, "check", *source, precision, *arguments, *outputs]), end="")
    kept = ["bundle"]
    if options.device == "opencl":
        phone.pull("programs", scratch / "programs")
        kept.append("programs")
    for kind in kept:
        Path(f"{stem}.{kind}").write_bytes((scratch / kind).read_bytes())
        print(f"Wrote {stem}.{kind}")
    phone.shell(["rm", "-f", *kept, *results, *(path.name for path in inputs)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline", type=Path, help="a .pipe or .onnx file")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "build/phone", metavar="FOLDER")
    parser.add_argument("--tune", type=int, metavar="SECONDS", help="tune on the phone first")
    parser.add_argument("--trials", type=int, metavar="N", help="end the tuning after so many")
    parser.add_argument("--device", choices=["opencl", "cpu"], default="opencl")
    parser.add_argument("--textures", action="store_true", help="also on a GPU that is no Adreno")
    parser.add_argument("--no-check", action="store_true", help="skip the reference evaluator")
    add_phone_options(parser)
    passed = parser.add_argument_group("as for bromide bench")
    passed.add_argument("-i", "--input", action="append", default=[], metavar="[NAME=]FILE")
    passed.add_argument("-p", "--param", action="append", default=[], metavar="NAME=VALUE")
    passed.add_argument("--dim", action="append", default=[], metavar="NAME=N")
    passed.add_argument("--estimate", action="append", default=[], metavar="NAME=N")
    passed.add_argument("--precision", default="default")
    passed.add_argument("--schedule")
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            try_pipeline(Phone(options), options, Path(scratch))
    except (Failure, OSError) as error:
        print(f"phone.py: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
