"""The scripts for a phone, against stand-ins for adb and for its OpenCL driver."""

import json
import sys

import harness
from harness import BROMIDE, HERE, ROOT, RUNNER

# Its name and its parameter's would break a command that failed to quote them.
NAME = "it's $(a); b"
TWO_OUTPUTS = """input image: f32[w, h]
param `a gain;`: f32 = 1
output bright[w, h]
output small[w / 2, h / 2]
estimate w = 64, h = 32
bright(x, y) = image(x, y) * `a gain;`
small(x, y) = image(2 * x, 2 * y)
"""


class Scripts(harness.Case):
    def setUp(self):
        super().setUp()
        (self.folder / "phone").mkdir()
        self.environment.pop("ANDROID_NDK_HOME", None)
        self.environment |= {
            "ADB_STORAGE": self.folder / "phone",
            "ADB_SERIAL": "R58M",
            "ADB_ABIS": "arm64-v8a,armeabi-v7a",
        }
        self.pipeline = self.write(f"{NAME}.pipe", TWO_OUTPUTS)

    def script(self, name, *words, **settings):
        tools = [f"--bromide={BROMIDE}", f"--adb={HERE / 'adb'}"]
        return self.call(sys.executable, "-B", ROOT / "scripts" / name, *tools, *words, **settings)

    def on_phone(self, *words, runner=RUNNER, **settings):
        words += (f"--runner={runner}",) if runner else ()
        return self.script("phone.py", self.pipeline, "-o", "out", *words, **settings)

    def test_pushes_tunes_runs_checks_and_fetches(self):
        said = self.on_phone("-s", "R58M", "--tune=300", "--trials=3", "-p", "a gain;=3")
        self.assertRegex(said, r"Device: QUALCOMM Adreno\(TM\)\nTarget: \S+-opencl-adreno\n")
        for words in ("tuned us", "compile 0 kernels", "Check passed: 2560 elements"):
            self.assertIn(words, said)
        self.assertIn("gpu_blocks", (self.folder / f"out/{NAME}.sched").read_text())
        self.assertEqual([path.name for path in self.folder.glob("phone/*/*")], ["bromide-run"])

        # Textures are among what the tuner decides.
        records = map(json.loads, self.call(BROMIDE, "records", "export").splitlines())
        decisions = {part["decision"] for record in records for part in record.get("parts", [])}
        self.assertLessEqual({"textures", "mobile"}, decisions)

        (self.folder / "log").write_text("")
        files = [f"--model=out/{NAME}.bundle", f"--pre-compiled=out/{NAME}.programs"]
        self.assertEqual(self.call(RUNNER, *files), "")
        self.assertNotIn("build", (self.folder / "log").read_text())

    def test_a_wrong_result_fails_and_leaves_nothing_to_ship(self):
        # This runner changes the parameter.
        self.write("liar", f'#!/bin/sh\nexec "{RUNNER}" "$@" --param="a gain;=2"\n')
        said = self.on_phone("--device=cpu", runner="liar", status=1)
        self.assertIn("the check failed", said)
        self.assertEqual(list((self.folder / "out").iterdir()), [])

    def test_says_what_is_missing(self):
        for cause, words, settings in [
            ("no devices/emulators found", [], {"ADB_STORAGE": self.folder / "unplugged"}),
            ("device 'other' not found", ["-s", "other"], {}),
            ("cannot start ./no-adb", ["--adb=./no-adb"], {}),
            ("no device for opencl", [], {"BROMIDE_OPENCL_LIBRARY": self.folder / "none.so"}),
            ("ANDROID_NDK_HOME to build the preset android-arm64", [], {"runner": None}),
            ("preset android-arm32", ["--abi=armeabi-v7a"], {"runner": None}),
            ("the phone runs x86_64", [], {"runner": None, "ADB_ABIS": "x86_64"}),
        ]:
            with self.subTest(cause):
                said = self.on_phone(*words, status=1, **settings)
                self.assertIn(cause, said)
                self.assertNotIn("Traceback", said)

    def test_checks_the_workloads(self):
        def check(*words, **settings):
            chosen = ["--workloads=blur", "--profiles=mali", "--sizes=small", f"--runner={RUNNER}"]
            return self.script("mobile_workloads.py", *chosen, *words, **settings)

        self.assertIn("1 of 1 are right", check("--phone"))
        self.assertIn("in place of textures", check(status=1, PHONE_IMAGE_ROWS=0))
        said = check("--oclgrind", BROMIDE_OPENCL_LIBRARY=None)
        self.assertRegex(said, r"(?s)Device: Oclgrind.*1 of 1 are right")


if __name__ == "__main__":
    harness.main(harness.without_pocl())
