"""Kernels that read through images, and what they do where there can be none."""

import harness
from harness import BROMIDE, RUNNER, STAGES, WRITTEN

ADRENO = "arm-64-android-opencl-adreno"
TEXTURES = "".join(
    f"{name}.store_in(MemoryType::GPUTexture)\n" for name in ("image", "curve", "across", "gain")
)

# The first term makes vector loads, and the second reaches every place in a texel and every row.
TYPES = ["u8", "i8", "i16", "f16", "u32", "f32", "i64", "f64"]
EVERY_TYPE = (
    "".join(f"input in_{name}: {name}[w, h]\n" for name in TYPES)
    + "output out[w, h]\nestimate w = 1024, h = 1024\nout(x, y) = {"
    + ", ".join(f"in_{name}(x, y) + in_{name}((7 * x) % w, h - 1 - y)" for name in TYPES)
    + "}\nout.tile(x, y, xi, yi, 64, 4).split(xi, xi, xv, 4).vectorize(xv)\n"
    + "out.gpu_blocks(x, y).gpu_threads(xi, yi)\n"
    + "".join(f"in_{name}.store_in(MemoryType::GPUTexture)\n" for name in TYPES)
)

# Every f16 is widened. The f32 values halfway to the next, and just beside that, are narrowed.
# The results are integers, since those must be equal.
EVERY_HALF = """input seed: u8[1]
output out[65536, 3]
bits(x) = u16(x) + u16(seed(0) / 255)
half(x) = reinterpret(f16, bits(x))
let wide = f32(half(x))
let middle = reinterpret(u32, (wide + f32(half(x + 1))) / 2)
let narrow = f16(reinterpret(f32, middle + u32(y) - 1))
out(x, y) = {select(is_nan(wide), 1, reinterpret(u32, wide)),
             select(is_nan(narrow), 0x7E00, reinterpret(u16, narrow))}
half.compute_root().gpu_tile(x, xi, 64).store_in(MemoryType::GPUTexture)
out.gpu_tile(x, y, xi, yi, 64, 1)
"""


class Textures(harness.Case):
    def test_inputs_constants_and_intermediates_are_read_as_images_where_they_can_be(self):
        self.compile(STAGES + WRITTEN + TEXTURES, ADRENO, size="150x70")
        self.assertEqual(self.run_and_check(), "")
        self.assertEqual(self.launches("images"), [1, 1, 2])
        self.assertEqual(self.log.count("build"), 1)

        with self.subTest("in strips"):
            self.assertEqual(self.run_and_check(BROMIDE_STRIPS=2), "")
            self.assertEqual(self.launches("images"), [1, 1, 2] * 2)
        with self.subTest("only the constant is within the limits of an image"):
            self.assertIn("beyond the limits of images", self.run_and_check(PHONE_IMAGE_ROWS=2))
            self.assertEqual(self.launches("images"), [1, 0, 0])
        for reason, settings in [
            ("cannot show buffers as images", {"PHONE_IMAGE_ROWS": 0}),
            ("cannot show buffers as images", {"BROMIDE_OPENCL_TEXTURES": "off"}),
            ("out of registers", {"PHONE_REFUSES": "image2d_t"}),
        ]:
            with self.subTest(settings):
                said = self.run_and_check(**settings)
                self.assertEqual(said.count("reading buffers in place of textures"), 1)
                self.assertIn(reason, said)
                self.assertEqual(self.launches("images"), [0, 0, 0])
        with self.subTest("a driver whose images cannot share a buffer's memory"):
            pocl = {"BROMIDE_OPENCL_LIBRARY": None}
            self.assertIn("in place of textures", self.run_and_check(**pocl))
            self.assertEqual(self.run_and_check(BROMIDE_OPENCL_TEXTURES="always", **pocl), "")

        said = self.call(RUNNER, "--model=a.bundle", status=1, BROMIDE_OPENCL_TEXTURES="yes")
        self.assertIn("is off or always, not 'yes'", said)

    def test_every_type_is_read_exactly(self):
        strict = ["--precision=strict"]
        self.compile(EVERY_TYPE, ADRENO + "-cl_doubles", size="272x67", options=strict)
        self.assertEqual(self.run_and_check(outputs=len(TYPES)), "")
        self.assertEqual(self.launches("images"), [len(TYPES)])

    def test_f16_is_stored_exactly_and_needs_no_extension(self):
        self.compile(EVERY_HALF, ADRENO, options=["--precision=strict"])
        self.assertEqual(self.run_and_check(outputs=2), "")
        self.assertEqual(self.launches("images"), [0, 1])

        self.call(BROMIDE, "compile", "a.pipe", "--target", ADRENO, "--emit=source", "-o", "cl")
        source = next((self.folder / "cl").glob("*.planar.textures.cl"))
        for extension in ("+cl_khr_fp16", "-cl_khr_fp16"):
            flags = ["-target", "spir", "-cl-std=CL1.2", "-Xclang", f"-cl-ext={extension}"]
            self.call("clang-19", "-fsyntax-only", *flags, source)

    def test_the_scheduler_chooses_them_for_adreno_or_when_asked(self):
        def textures(target, text=STAGES):
            said = self.call(BROMIDE, "schedule", self.write("a.pipe", text), "--target", target)
            self.assertIn("gpu_blocks", said)
            return {line.split(".")[0] for line in said.splitlines() if "GPUTexture" in line}

        self.assertLessEqual({"image", "curve"}, textures(ADRENO))
        self.assertEqual(textures("arm-64-android-opencl-mali"), set())
        self.assertEqual(textures("arm-64-android-opencl"), set())
        self.assertIn("image", textures("arm-64-android-opencl-mali-textures"))
        # Asking for a texture leaves the rest to the scheduler.
        asked = STAGES + "image.store_in(MemoryType::GPUTexture)\n"
        self.assertEqual(textures("arm-64-android-opencl-mali", asked), {"image"})
        self.assertIn("image", self.call(BROMIDE, "schedule", "a.pipe", "--html", "a.html"))

    def test_the_section_for_unusual_parameters_has_none(self):
        text = (
            "input a: f32[w, h]; param n: i32 = 3; output out[w, h]; e = repeat_edge(a)\n"
            "domain r(0, n); out(x, y) = sum(e(x + r, y))"
        )
        said = self.call(BROMIDE, "schedule", self.write("a.pipe", text), "--target", ADRENO)
        usual, general = said.split("otherwise()")
        self.assertIn("GPUTexture", usual)
        self.assertNotIn("GPUTexture", general)

    def test_mistakes_are_explained(self):
        self.write("a.pipe", STAGES + "image.store_in(MemoryType::GPUShared)\n")
        self.write("b.pipe", STAGES)
        for pipeline, target, cure in [
            ("a.pipe", ADRENO, "takes only Auto or GPUTexture"),
            ("b.pipe", "arm-64-android-adreno", "go only with opencl"),
            ("b.pipe", ADRENO + "-mali", "names two GPUs"),
        ]:
            self.assertIn(
                cure, self.call(BROMIDE, "schedule", pipeline, "--target", target, status=1)
            )


if __name__ == "__main__":
    harness.main(harness.without_pocl())
