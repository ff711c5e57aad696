#!/usr/bin/env python3
"""Writes python/bromide/_core.pyi from the extension that Python finds."""

import argparse
import ast
import importlib
import re
import subprocess
import sys
from pathlib import Path

STUBS = Path(__file__).resolve().parents[1] / "python" / "bromide" / "_core.pyi"
HEAD = '"""Written by scripts/python_stubs.py."""\n\n'


def generate() -> str:
    module = importlib.import_module("bromide._core")
    generator = importlib.import_module("nanobind.stubgen").StubGen(module, include_private=True)
    generator.put(module)
    text = str(generator.get())
    # nanobind leaves the arguments of a call's own tuple and dict open.
    text = re.sub(r": tuple\b(?!\[)", ": tuple[Any, ...]", text)
    return HEAD + re.sub(r": dict\b(?!\[)", ": dict[str, Any]", text)


def definitions(text: str) -> list[str]:
    kinds = (ast.ClassDef, ast.FunctionDef)
    return [ast.dump(node) for node in ast.parse(text).body if isinstance(node, kinds)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only say whether it is current")
    if parser.parse_args().check:
        if definitions(generate()) == definitions(STUBS.read_text()):
            return 0
        print(f"{STUBS} is out of date; run {sys.argv[0]}", file=sys.stderr)
        return 1
    STUBS.write_text(generate())
    for step in ["check", "--fix-only", "--quiet"], ["format", "--quiet"]:
        subprocess.run([sys.executable, "-m", "ruff", *step, STUBS], check=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
