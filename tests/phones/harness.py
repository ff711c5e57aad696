"""Runs the tools as a user does, in a folder of the test's own. CTest says where they are."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BROMIDE = os.environ["TEST_BROMIDE"]
RUNNER = str(Path(BROMIDE).with_name("bromide-run"))
DRIVER = os.environ["TEST_PHONE_DRIVER"]
SKIPPED = 77

# Three kernels under WRITTEN: each reads an input, a constant or an intermediate.
STAGES = """input image: f32[w, h]
const curve: f32[4] = {0.5, 1.5, 2.5, 3.5}
output out[w - 2, h - 2]
estimate w = 1024, h = 1024
gain(x) = curve(x % 4) * 2
across(x, y) = image(x, y) + image(x + 1, y) + image(x + 2, y)
out(x, y) = (across(x, y) + across(x, y + 2)) * gain(x)
"""
WRITTEN = """gain.compute_root().gpu_tile(x, xi, 64)
across.compute_root().gpu_tile(x, y, xi, yi, 16, 4)
out.gpu_tile(x, y, xi, yi, 16, 4)
"""


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.environment = {
            **os.environ,
            "BROMIDE_CACHE": "off",
            "BROMIDE_DB": str(self.folder / "tuning.db"),
            "BROMIDE_OPENCL_LIBRARY": DRIVER,
            "PHONE_LOG": str(self.folder / "log"),
        }

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def call(self, *command, status=0, **settings):
        """What it prints on both streams. A setting of None is taken out of the environment."""
        merged = {**self.environment, **settings}
        done = subprocess.run(
            [str(word) for word in command],
            cwd=self.folder,
            env={name: str(value) for name, value in merged.items() if value is not None},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.assertEqual(done.returncode, status, f"{command}\n{done.stdout}")
        return done.stdout

    def compile(self, text, *targets, size=None, options=()):
        """Makes a.bundle, and the inputs for it."""
        self.write("a.pipe", text)
        flags = [f"--target={target}" for target in targets]
        self.call(BROMIDE, "compile", "a.pipe", *flags, *options, "-o", "a.bundle")
        self.call(BROMIDE, "inputs", "a.pipe", "-o", "in", *(["--size", size] if size else []))
        self.inputs = [f"--input={path}" for path in sorted((self.folder / "in").iterdir())]
        self.check_options = options

    def run_and_check(self, *flags, runner=(RUNNER,), outputs=1, **settings):
        """Returns what the runner printed. `log` and `launches` then tell what the driver saw."""
        log = self.folder / "log"
        log.write_text("")
        results = [f"--output=result{index}.npy" for index in range(outputs)]
        said = self.call(*runner, "--model=a.bundle", *self.inputs, *results, *flags, **settings)
        verdict = self.call(BROMIDE, "check", "a.pipe", *self.inputs, *results, *self.check_options)
        self.assertIn("Check passed", verdict)
        self.log = log.read_text()
        self.assertNotIn("fault", self.log)
        return said

    def launches(self, key):
        return [int(value) for value in re.findall(rf"^launch.* {key}=(\d+)", self.log, re.M)]


def main(missing=None):
    """`missing` is why these tests cannot run here."""
    if missing:
        print(f"[  SKIPPED ] phones.{Path(sys.argv[0]).stem}\n{missing}")
        sys.exit(SKIPPED)
    unittest.main(argv=[sys.argv[0], *os.environ.get("TEST_ONLY", "").split()])


def without_pocl():
    settings = {**os.environ, "BROMIDE_OPENCL_LIBRARY": DRIVER}
    listing = subprocess.run([RUNNER, "--devices"], env=settings, capture_output=True, text=True)
    return (
        "The stand-in for a phone needs PoCL." if "opencl: unavailable" in listing.stdout else None
    )
