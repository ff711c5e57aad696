"""The project's static checks. Run it through scripts/lint.sh."""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "dev"
TIDY = ["clang-tidy-19", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]
# Clang 19 finds a deprecated call inside GCC 12's std::stable_sort. The build reports real ones.
LENIENCE = "--extra-arg=-Wno-deprecated-declarations"
CACHE_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CLEAN_RESULTS = CACHE_HOME / "bromide-lint"

CompileCommand = dict[str, str]


def output_of(command: list[str]) -> str:
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


def passes(command: list[str]) -> bool:
    """Runs a check, and shows its output only if it fails."""
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def project_files() -> list[Path]:
    if (ROOT / ".git").exists():
        listing = output_of(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"])
        paths = [ROOT / name for name in listing.split("\0")]
    else:
        tops = [top for top in ROOT.iterdir() if top.name != "build" and top.name[0] != "."]
        paths = [path for top in tops for path in top.rglob("*")]
    return sorted(path for path in paths if path.is_file())


def read_modules() -> tuple[dict[Path, str], dict[str, set[str]]]:
    """The module in each folder of src/, and the modules that each links, directly or not."""
    names: dict[Path, str] = {}
    links: dict[str, set[str]] = {}
    for lists in (ROOT / "src").rglob("CMakeLists.txt"):
        if call := re.search(r"bromide_module\((\w+)([^)]*)\)", lists.read_text()):
            names[lists.parent] = call[1]
            links[call[1]] = set(call[2].partition("USES")[2].partition("LINKS")[0].split())
    for middle in links:
        for used in links.values():
            if middle in used:
                used |= links[middle]
    return names, links


def check_layers(files: list[Path]) -> bool:
    names, links = read_modules()
    problems = [f"{name} links itself through a cycle" for name in links if name in links[name]]
    if links["runtime"] - {"support"}:
        problems.append("runtime may link only support")

    def module_of(path: Path) -> str | None:
        return next((names[folder] for folder in path.parents if folder in names), None)

    for path in files:
        module = module_of(path)
        if module is None and not path.is_relative_to(ROOT / "include"):
            continue
        allowed = links[module] | {module} if module else set()
        for name in re.findall(r'^#include ["<](.+)[">]', path.read_text(), re.MULTILINE):
            header = ROOT / "src" / name
            if header.is_file() and module_of(header) not in allowed:
                problems.append(f"{path.relative_to(ROOT)} includes {name} without linking it")
    for problem in problems:
        print(problem)
    return not problems


def compile_commands() -> dict[Path, CompileCommand]:
    if not (BUILD / "compile_commands.json").exists():
        output_of(["cmake", "--preset", "dev"])
    output_of(["cmake", "--build", str(BUILD), "--target", "bromide_generated_headers"])
    entries: list[CompileCommand] = json.loads((BUILD / "compile_commands.json").read_text())
    return {Path(entry["file"]).resolve(): entry for entry in reversed(entries)}


def included_files(commands: list[CompileCommand], jobs: int) -> dict[Path, list[Path]]:
    """What each source reads. One that cannot be scanned is left out."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as database:
        json.dump(commands, database)
        database.flush()
        scan = ["clang-scan-deps-19", "-j", str(jobs), f"-compilation-database={database.name}"]
        rules = subprocess.run(scan, capture_output=True, text=True, check=False).stdout
    result = {}
    for rule in rules.replace("\\\n", " ").splitlines():
        words = shlex.split(rule) if "\\" in rule else rule.split()
        if len(words) > 1:
            result[(BUILD / words[1]).resolve()] = [BUILD / word for word in words[1:]]
    return result


@functools.cache
def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def tidy_version() -> str:
    return output_of([TIDY[0], "--version"])


def clean_marker(source: Path, command: CompileCommand, inputs: list[Path]) -> Path:
    """A file whose name covers all that clang-tidy's verdict depends on, but not ROOT."""
    folders = [folder for folder in source.parents if folder.is_relative_to(ROOT)]
    settings = [folder / ".clang-tidy" for folder in folders if (folder / ".clang-tidy").exists()]
    lines = [tidy_version(), *TIDY, command["command"].replace(str(ROOT), "")]
    lines += [digest_of(path) for path in settings + inputs]
    return CLEAN_RESULTS / hashlib.sha256("\n".join(lines).encode()).hexdigest()


def check_tidy(files: list[Path], jobs: int) -> bool:
    """Headers are checked through the sources that include them."""
    sources = [path for path in files if path.suffix == ".cpp"]
    if not sources:
        return True
    commands = compile_commands()
    inputs = included_files([commands[path] for path in sources if path in commands], jobs)
    markers = {path: clean_marker(path, commands[path], inputs[path]) for path in inputs}
    pending = [path for path in sources if path not in markers or not markers[path].exists()]
    print(f"clang-tidy: {len(pending)} to check, {len(sources) - len(pending)} known to be clean")
    CLEAN_RESULTS.mkdir(parents=True, exist_ok=True)

    def check(source: Path) -> bool:
        clean = passes([*TIDY, LENIENCE, "-p", str(BUILD), str(source)])
        if clean and source in markers:
            markers[source].touch()
        return clean

    with ThreadPoolExecutor(jobs) as pool:
        return all(list(pool.map(check, pending)))


def check_python(files: list[Path]) -> bool:
    if not files:
        return True
    tools = ROOT / ".venv" / "bin"
    if not (tools / "mypy").exists():
        print("ruff and mypy are missing; run scripts/setup.sh")
        return False
    names = [str(path) for path in files]
    typed = [str(path) for path in files if "tests" not in path.relative_to(ROOT).parts]
    results = [
        passes([str(tools / "ruff"), "check", *names]),
        passes([str(tools / "ruff"), "format", "--diff", *names]),
        not typed or passes([str(tools / "mypy"), "--strict", *typed]),
    ]
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/lint.sh", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="files or folders; by default, all")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--no-tidy", action="store_true", help="skip clang-tidy, the slow check")
    options = parser.parse_args()
    for name in options.files:
        if not name.exists():
            parser.error(f"{name} does not exist")
    wanted = [name.resolve() for name in options.files] or [ROOT]
    files = [path for path in project_files() if any(map(path.is_relative_to, wanted))]
    cpp = [path for path in files if path.suffix in (".c", ".cpp", ".h")]

    results = {
        "clang-format": not cpp or passes(["clang-format-19", "-n", "--Werror", *map(str, cpp)]),
        "layers": check_layers(cpp),
        "python": check_python([path for path in files if path.suffix in (".py", ".pyi")]),
        "clang-tidy": options.no_tidy or check_tidy(cpp, options.jobs),
    }
    failed = [name for name, passed in results.items() if not passed]
    print(f"lint failed: {', '.join(failed)}" if failed else "lint passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
