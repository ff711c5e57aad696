#!/usr/bin/env python3
"""Writes the node tests of the installed onnx package into a folder, for BROMIDE_ONNX_TESTS.

They cover the newest opsets, which Debian's libonnx-testdata predates.
"""

import importlib
import sys
import warnings
from pathlib import Path


def main() -> None:
    warnings.simplefilter("ignore")
    onnx, np = importlib.import_module("onnx"), importlib.import_module("numpy")
    for case in importlib.import_module("onnx.backend.test.case.node").collect_testcases(None):
        folder = Path(sys.argv[1], "node", case.name)
        (folder / "test_data_set_0").mkdir(parents=True, exist_ok=True)
        (folder / "model.onnx").write_bytes(case.model.SerializeToString())
        for kind, values in zip(("input", "output"), case.data_sets[0], strict=True):
            for i, value in enumerate(values):
                if isinstance(value, np.ndarray | np.generic):
                    value = onnx.numpy_helper.from_array(np.asarray(value))
                if isinstance(value, onnx.TensorProto):
                    path = folder / f"test_data_set_0/{kind}_{i}.pb"
                    path.write_bytes(value.SerializeToString())


if __name__ == "__main__":
    main()
