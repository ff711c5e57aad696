"""The arithmetic of the benchmark's tables, which the docs quote."""

import re
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "bench"))

from peers import catalog, chart, results, tables  # noqa: E402

LINES = [
    ("blur", "cuda", "", "inf", "replaced by the next line"),
    ("blur", "cuda", "<a GPU>", "5", ""),
    ("blur", "Anderson2021", "beam1.64", "80", ""),
    ("blur", "Anderson2021", "beam32.64", "40", ""),
    ("blur", "Li2018", "default.64", "inf", "wrong result: off by 1"),
    ("harris", "cuda", "<a GPU>", "20", ""),
    ("harris", "Anderson2021", "beam32", "inf", "out of time"),
    ("harris", "JAX", "default", "40", ""),
    ("slice", "cuda", "<a GPU>", "90", ""),
]


class Report(unittest.TestCase):
    def setUp(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "results.tsv")
            path.write_text("".join("\t".join(line) + "\n" for line in LINES))
            self.times = results.Times(results.read(path))

    def test_takes_each_peers_best_right_result(self):
        table = tables.sections(self.times)["published"]
        self.assertIn("| blur | 5.0 | 40.0 |  | wrong |  |  |  | 8.00 |\n", table)
        self.assertIn("| harris | 20.0 | too slow |  |  |  | 40.0 |  | 2.00 |\n", table)
        # A workload without a peer's time counts for neither side.
        self.assertIn("| **4.00** |\n", table)

    def test_draws_a_valid_chart(self):
        words = "".join(ElementTree.fromstring(chart.draw(self.times)).itertext())
        self.assertIn("<a GPU>", words)
        self.assertIn("harris", words)

    def test_the_docs_have_a_place_for_each_table(self):
        sections = {name: f"new {name}\n" for name in tables.sections(self.times)}
        page = tables.put_into((ROOT / "docs/benchmarks.md").read_text(), sections)
        for text in sections.values():
            self.assertIn(text, page)

    def test_the_catalog_matches_the_examples(self):
        for name, workload in catalog.WORKLOADS.items():
            text = (ROOT / "examples" / f"{name}.pipe").read_text()
            sizes = dict(re.findall(r"(\w+) = (\d+)", "".join(re.findall(r"\nestimate.*", text))))
            inputs = [
                (buffer, tuple(int(sizes.get(side, side)) for side in sides.split(", ")))
                for buffer, sides in re.findall(r"\ninput (\w+): \w+\[(.*)\]", text)
            ]
            self.assertEqual(inputs, [(a.name, a.extents) for a in workload.inputs], name)
            defaults = re.findall(r"\nparam .* = (.*)", text)
            for default, scalar in zip(defaults, workload.scalars, strict=True):
                self.assertAlmostEqual(float(default), scalar, msg=name)


if __name__ == "__main__":
    unittest.main()
