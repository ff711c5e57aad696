"""The manual's snippets.

Those of a walk-through run in order, in one folder. Those of the other pages are fragments: C and
C++ must compile, and commands must have only options that exist. A comment above a block may say:

    <!-- file NAME -->       it is saved under that name, and not run
    <!-- given CODE -->      these declarations come first
    <!-- needs MODULE -->    it is skipped without that Python module
    <!-- not run: WHY -->
"""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BROMIDE_BUILD", ROOT / "build" / "dev"))
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WALK_THROUGHS = ["README.md", "docs/tutorial.md", "docs/python.md", "docs/gallery.md"]
BLOCK = re.compile(
    r"^(?:<!-- (file|given|needs|not run:) ([^\n]*) -->\n)?```(\w*)\n(.*?)^```", re.M | re.S
)


class Block(NamedTuple):
    note: str
    detail: str
    language: str
    code: str
    place: str


def blocks_of(page):
    text = page.read_text()
    for match in BLOCK.finditer(text):
        line = text.count("\n", 0, match.start(4)) + 1
        yield Block(*match.groups(""), f"{page.relative_to(ROOT)}:{line}")


def run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.fixture
def newcomers_folder(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    shutil.copy(ROOT / "examples" / "coffee.png", tmp_path / "photo.png")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(BUILD / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("CPATH", str(ROOT / "include"))
    monkeypatch.setenv("LIBRARY_PATH", str(BUILD / "lib"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "lib"), prepend=os.pathsep)
    monkeypatch.setenv("BROMIDE_DB", str(tmp_path / "tuning.db"))


@pytest.mark.parametrize("page", WALK_THROUGHS)
def test_a_walk_through_runs(page, newcomers_folder):
    names, missing = {}, []
    for block in blocks_of(ROOT / page):
        if block.note == "needs" and not importlib.util.find_spec(block.detail):
            missing.append(f"{block.place} needs {block.detail}")
        elif block.note == "file":
            Path(block.detail).write_text(block.code)
        elif block.note != "not run:":
            assert block.language in ("python", "sh"), f"{block.place} would go untested"
            if block.language == "python":
                exec(compile(block.code, block.place, "exec"), names)
            else:
                run(["bash", "-e", "-c", block.code])
    if missing:
        pytest.skip(f"the rest ran, but {'; '.join(missing)}")


def fragments(*languages):
    pages = [page for page in PAGES if str(page.relative_to(ROOT)) not in WALK_THROUGHS]
    blocks = [block for page in pages for block in blocks_of(page)]
    return [block for block in blocks if block.language in languages and block.note != "not run:"]


def located(block, code):
    page, line = block.place.split(":")
    return f'#line {line} "{page}"\n{code}'


def test_the_cpp_fragments_compile():
    includes, bodies = ["#include <bromide/bromide.h>", "#include <bromide/runtime.h>"], []
    for number, block in enumerate(fragments("cpp")):
        includes += re.findall(r"^#include <.*?>", block.code, re.M)
        code = re.sub(r"^#include .*", "", block.code, flags=re.M)
        given = block.detail if block.note == "given" else ""
        body = f"{given}\n{{\n{located(block, code)}}}"
        is_program = "int main(" in code
        bodies.append(
            f"namespace n{number} {{\n{code}}}" if is_program else f"void f{number}() {{ {body} }}"
        )
    source = "\n".join([*includes, "using namespace bromide;", *bodies])
    run(["c++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}/include", "-xc++", "-"], input=source)


@pytest.mark.parametrize("block", fragments("c"), ids=lambda block: block.place)
def test_a_c_fragment_compiles(block, newcomers_folder):
    source = located(block, block.code)
    if block.note == "given":
        # It calls the library of examples/blur.pipe.
        run("bromide compile examples/blur.pipe --emit library --target cpu -o .", shell=True)
        head, _, statements = block.code.partition("\n\n")
        source = f"#include <stdio.h>\n{head}\nvoid f(void) {{ {block.detail}\n{statements}}}"
    run(["cc", "-Werror", "-fsyntax-only", "-I.", "-xc", "-"], input=source)


@functools.cache
def help_of(*command):
    return run([BUILD / "bin" / command[0], *command[1:], "--help"])


def test_commands_have_only_options_and_examples_that_exist():
    lines = [(block.place, line) for block in fragments("sh") for line in block.code.splitlines()]
    commands = [(place, line) for place, line in lines if re.match(r"bromide(-run)? ", line)]
    assert len(commands) > 20
    for place, line in commands:
        words = re.sub(r"'[^']*'|#.*", "", line).split()
        known = help_of(
            *words[: {"records": 3, "cache": 3}.get(words[1], 1 + (words[0] == "bromide"))]
        )
        for word in words:
            option = word.partition("=")[0]
            assert not word.startswith("-") or re.search(rf"{option}\b", known), (place, word)
            assert not word.startswith("examples/") or (ROOT / word).exists(), (place, word)


def anchors_of(page):
    prose = re.sub(BLOCK, "", page.read_text())
    titles = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"`[^`\n]*`", "", re.sub(BLOCK, "", page.read_text()))
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken
