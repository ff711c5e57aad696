"""Bundles for a phone's GPU: their kernels, and how the runtime fits them to a driver."""

import re

import harness
from harness import BROMIDE, DRIVER, ROOT, RUNNER, STAGES, WRITTEN

PHONE = "arm-64-android-opencl"
CONVOLUTION = """input features: f32[32, 18, 18]
input weights: f32[32, 3, 3, 32]
output out[32, 16, 16]
domain r(0, 32, 0, 3, 0, 3)
out(m, x, y) = max(0, sum(weights(m, r.y, r.z, r.x) * features(r.x, x + r.y, y + r.z)))
"""
VOLUME = """input a: i32[w, h, d]
output out[w, h, d]
out(x, y, z) = a(x, y, z) + x + 100 * y + 10000 * z
out.gpu_tile(x, y, z, xi, yi, zi, 4, 2, 2)
"""


class Profiles(harness.Case):
    def kernels_of(self, example):
        pipeline = ROOT / f"examples/{example}.pipe"
        return self.call(BROMIDE, "schedule", pipeline, f"--target={PHONE}-mali", "--dump=source")

    def test_stencils_are_not_staged_in_local_memory(self):
        source = self.kernels_of("local_laplacian")
        self.assertNotIn("__local", source)
        self.assertLessEqual(max(map(int, re.findall(r"work_group_size\((\d+)", source))), 64)

    def test_staging_beats_an_intermediate_that_a_phone_has_no_room_for(self):
        schedule = self.kernels_of("nl_means")
        self.assertIn("down.compute_at(", schedule)
        self.assertNotIn("down.compute_root", schedule)

    def test_a_layer_is_blocked_in_scalar_registers_with_vector_loads_and_dot(self):
        source = self.kernels_of("conv_layer")
        self.assertNotIn("__local", source)
        self.assertNotRegex(source, r"\bf32 \w+\[")
        self.assertIn("reqd_work_group_size(64, 1, 1)", source)
        # Each vector that is loaded serves several sums.
        loads = source.count("__global const f32x4*)")
        self.assertGreater(loads, 0)
        self.assertGreater(source.count("dot("), loads)

    def test_dots_give_the_sums_that_they_replace(self):
        self.compile(CONVOLUTION, PHONE + "-adreno")
        self.assertIn(b"dot(", (self.folder / "a.bundle").read_bytes())
        self.assertEqual(self.run_and_check(), "")
        self.assertEqual(set(self.launches("local")), {0})
        self.assertLessEqual(max(self.launches("group")), 128)

        self.compile(CONVOLUTION, PHONE + "-adreno", options=["--precision=strict"])
        self.assertNotIn(b"dot(", (self.folder / "a.bundle").read_bytes())

    def test_the_conservative_variant_runs_where_the_others_do_not_fit(self):
        self.compile(STAGES + WRITTEN, PHONE, size="150x70")
        self.assertEqual(self.run_and_check(), "")
        self.assertEqual(self.launches("group"), [64] * 3)
        for reason, settings in [
            ("it can run 32", {"PHONE_KERNEL_THREADS": 32}),
            ("it can run 32", {"PHONE_KERNEL_THREADS": 32, "BROMIDE_STRIPS": 2}),
            ("out of registers", {"PHONE_REFUSES": "reqd_work_group_size(64"}),
        ]:
            with self.subTest(settings):
                said = self.run_and_check(**settings)
                self.assertIn("using the bundle's conservative variant", said)
                self.assertIn(reason, said)
                self.assertEqual(set(self.launches("group")), {32})
        self.assertEqual(self.run_and_check(BROMIDE_CONSERVATIVE=1), "")
        self.assertEqual(set(self.launches("group")), {32})

        # Pre-compiled programs spare the compiler a second failure.
        for _ in range(2):
            said = self.run_and_check("--pre-compiled=programs", PHONE_REFUSES="size(64")
            self.assertIn("conservative variant", said)
        self.assertNotIn("build", self.log)

        said = self.call(RUNNER, "--model=a.bundle", status=1, PHONE_REFUSES="__kernel")
        self.assertIn("could not build its kernels", said)

    def test_a_launch_is_issued_in_parts_within_the_limit(self):
        self.compile(VOLUME, PHONE, size="19x5x7")
        self.run_and_check()
        whole = 20 * 6 * 8
        self.assertEqual(self.launches("threads"), [whole])
        # Less than a group, parts of a row, of a plane and of the volume, and room for all.
        for limit, largest in [(1, 16), (50, 48), (170, 160), (800, 720), (5000, whole)]:
            with self.subTest(limit):
                self.run_and_check(f"--launch-limit={limit}")
                self.assertEqual(max(self.launches("threads")), largest)
                self.assertEqual(sum(self.launches("threads")), whole)
        self.run_and_check(BROMIDE_LAUNCH_LIMIT=50)
        self.assertEqual(max(self.launches("threads")), 48)
        said = self.call(
            RUNNER, "--model=a.bundle", *self.inputs, status=1, BROMIDE_LAUNCH_LIMIT="x"
        )
        self.assertIn("is a number of threads", said)

    def test_a_bundle_for_several_gpus_runs_the_one_for_this(self):
        self.compile(VOLUME, PHONE + "-mali", PHONE, PHONE + "-adreno", size="19x5x7")
        for gpu, family in [
            ("QUALCOMM Adreno(TM) 740", "-adreno"),
            ("Mali-G78 r1p1", "-mali"),
            ("Immortalis-G715", "-mali"),
            ("PowerVR GE8320", ""),
        ]:
            said = self.run_and_check("--profile", "--run-count=1", "--dry-run=0", PHONE_GPU=gpu)
            self.assertIn(f"arm-64-android{family}-opencl on {gpu}", said)
            listing = self.call(RUNNER, "--devices", PHONE_GPU=gpu)
            self.assertIn(f"-linux-opencl{family}: {gpu}\n", listing)

    def test_a_vendors_library_is_found_by_its_name(self):
        for name in ("libOpenCL-pixel.so", "libGLES_mali.so"):
            folder = self.folder / name.removesuffix(".so")
            folder.mkdir()
            (folder / name).symlink_to(DRIVER)
            # These hide the system's loader.
            (folder / "libOpenCL.so.1").touch()
            (folder / "libOpenCL.so").touch()
            settings = {"BROMIDE_OPENCL_LIBRARY": None, "LD_LIBRARY_PATH": folder}
            self.assertIn("Adreno", self.call(RUNNER, "--devices", **settings))

    def test_slice_for_a_32_bit_phone_is_compiled_only_once_on_another_device(self):
        text = (ROOT / "examples/slice.pipe").read_text()
        self.compile(text, "arm-32-android-opencl", size="200x70")
        flags = ["--pre-compiled=programs", "--profile", "--run-count=1", "--dry-run=0"]
        counts = []
        for _ in range(2):
            said = self.run_and_check(*flags, BROMIDE_OPENCL_LIBRARY=None)
            self.assertIn("arm-32-android-opencl on ", said)
            counts.append(int(re.search(r"compile (\d+) kernels", said)[1]))
        self.assertGreater(counts[0], 0)
        self.assertEqual(counts[1], 0)


if __name__ == "__main__":
    harness.main(harness.without_pocl())
