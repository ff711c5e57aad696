"""Builds the runtime with the preset in the first argument, and runs it under qemu-user."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import harness
from harness import BROMIDE, HERE, ROOT, RUNNER, STAGES

PRESET, BUILD = sys.argv[1], Path(sys.argv[2])
BITS, TRIPLE, EMULATOR, NEON = {
    "aarch64": (64, "aarch64-linux-gnu", "qemu-aarch64", r"fm(ul|la)\s+v\d+\.4s"),
    "armhf": (32, "arm-linux-gnueabihf", "qemu-arm", r"v(mul|mla|fma)\.f32\s+q\d+"),
}[PRESET]
LINUX, ANDROID = f"arm-{BITS}-linux", f"arm-{BITS}-android"
QEMU = [EMULATOR, "-L", f"/usr/{TRIPLE}"]
PREFIX = BUILD / "installed"
ARM_RUNNER = [*QEMU, PREFIX / "bin/bromide-run"]

# What tends to differ on ARM: the sign of char, 64-bit values, conversions, and division.
ASSORTED = """input image: u8[w, h]
param step: i64 = 5000000000
param gain: f32 = 0.37
const signs: i8[3] = {-1, 2, -128}
output out[w, h]
estimate w = 512, h = 512
edge = repeat_edge(image)
domain r(0, w, 0, h)
count(v) = 0
count(i32(image(r.x, r.y))) += 1
let pixel = i32(edge(x - 1, y + 1))
out(x, y) = {(i64(count(pixel)) * step + y) / i32(signs(x % 3)), exp(gain * f32(pixel) / 16),
             i16(f32(pixel - 128) * 512), f16(pixel) / 7, f64(pixel) / 3}
"""


def setUpModule():
    # Without optimisation, since that would take most of the tests' time.
    options = ["-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_CXX_FLAGS_DEBUG=-O0", "-DBROMIDE_WERROR=ON"]
    for words in (
        ["-S", ROOT, "--preset", PRESET, "-B", BUILD, *options],
        ["--build", BUILD, "--parallel", "1"],
        ["--install", BUILD, "--prefix", PREFIX],
    ):
        done = subprocess.run(["cmake", *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


class Arm(harness.Case):
    def setUp(self):
        super().setUp()
        self.environment.pop("BROMIDE_OPENCL_LIBRARY")

    def test_one_bundle_runs_here_and_there(self):
        self.compile(ASSORTED, "cpu", LINUX, size="203x77")
        self.run_and_check(outputs=5)
        said = self.run_and_check("--profile", "--run-count=1", runner=ARM_RUNNER, outputs=5)
        self.assertIn(f"{LINUX} on ", said)
        self.assertIn(f"cpu: {LINUX}: ", self.call(*ARM_RUNNER, "--devices"))

    def test_workloads_are_right(self):
        for name in os.environ.get("TEST_WORKLOADS", "harris").split():
            with self.subTest(name):
                self.compile((ROOT / f"examples/{name}.pipe").read_text(), LINUX, size="203x77")
                self.run_and_check(runner=ARM_RUNNER)
                shutil.rmtree(self.folder / "in")

    def test_it_writes_a_bundle_to_the_same_bytes(self):
        includes = [f"-I{ROOT / 'src'}", f"-I{ROOT / 'include'}"]
        sources = [HERE / "rewrite_bundle.cpp", PREFIX / "lib/libbromide_runtime.a"]
        self.call(f"{TRIPLE}-g++", "-std=c++20", "-w", *includes, *sources, "-o", "rewrite")
        self.compile(STAGES, f"{ANDROID}-opencl-adreno")
        bundle = self.folder / "a.bundle"
        rewritten = subprocess.check_output([*QEMU, self.folder / "rewrite", bundle])
        self.assertEqual(rewritten, bundle.read_bytes())
        sample = f"--model={ROOT}/tests/compile/samples/version1.bundle"
        self.assertEqual(
            *(self.call(*way, sample, "--dump-meta") for way in (ARM_RUNNER, [RUNNER]))
        )

    def test_kernels_use_neon(self):
        self.compile(STAGES, LINUX)
        bundle = (self.folder / "a.bundle").read_bytes()
        (self.folder / "kernels.so").write_bytes(bundle[bundle.index(b"\x7fELF") :])
        modes = ["-Mforce-thumb"] if BITS == 32 else []
        self.assertRegex(self.call(f"{TRIPLE}-objdump", "-d", *modes, "kernels.so"), NEON)
        # No constructor changes the floating-point mode of the process.
        self.assertNotIn("INIT_ARRAY", self.call(f"{TRIPLE}-readelf", "-d", "kernels.so"))

        # The NDK's compiler is Clang, and kernels need none of its headers.
        self.call(BROMIDE, "compile", "a.pipe", "--target", ANDROID, "--emit=app", "-o", ".")
        flags = re.search(r"PRIVATE (-O.*)\)", (self.folder / "a.cmake").read_text())[1].split()
        ndk = "aarch64-linux-android24" if BITS == 64 else "armv7a-linux-androideabi24"
        self.assertRegex(self.call("clang-19", "-target", ndk, *flags, "-S", "a.0.c", "-o-"), NEON)

    def test_an_app_links_its_kernels_and_loads_no_code(self):
        pipeline, generated = HERE / "app/brighten.pipe", self.folder / "generated here"
        options = ["--target", ANDROID, "--emit=app", "--function=from_sources", "-o", generated]
        self.assertEqual(self.call(BROMIDE, "compile", pipeline, *options, PATH="/none"), "")
        settings = {
            "CMAKE_TOOLCHAIN_FILE": ROOT / f"cmake/toolchains/{PRESET}.cmake",
            "CMAKE_PREFIX_PATH": PREFIX,
            "BROMIDE_EXECUTABLE": BROMIDE,
            "GENERATED": generated,
            "PHONE": ANDROID,
        }
        defined = [f"-D{name}={value}" for name, value in settings.items()]
        self.call("cmake", "-S", HERE / "app", "-B", "app", "-G", "Ninja", *defined)
        self.call("cmake", "--build", "app", "--parallel", "1")
        self.assertEqual(self.call(*QEMU, "app/app"), "3 206 9 212\n")

        said = self.call(*ARM_RUNNER, f"--model={generated}/from_sources.bundle", status=1)
        self.assertIn("the program's own build", said)

    def test_the_tuner_drives_it_and_compiling_for_it_uses_what_won(self):
        self.write("a.pipe", STAGES.replace("1024", "128"))
        remote = shlex.join(map(str, [*ARM_RUNNER, "--serve"]))
        options = ["--target=cpu", "--trials=4", "--seconds=120", "--report=report.json"]
        self.call(BROMIDE, "tune", "a.pipe", "--remote", remote, *options, "-o", "won.sched")
        report = json.loads((self.folder / "report.json").read_text())
        self.assertIn("armv", report["device"])
        self.assertGreaterEqual(report["trials"], 4)
        self.assertEqual([report[count] for count in ("wrong", "failed", "crashed")], [0, 0, 0])
        schedule = self.call(BROMIDE, "schedule", "a.pipe", "--target", LINUX)
        self.assertEqual(schedule, (self.folder / "won.sched").read_text())


if __name__ == "__main__":
    absent = [tool for tool in (f"{TRIPLE}-g++", EMULATOR) if not shutil.which(tool)]
    harness.main(f"There is no {' or '.join(absent)}." if absent else None)
