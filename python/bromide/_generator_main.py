"""The command line of a script that defines generators."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from ._core import OutputFileType, load_plugin
from ._generators import GeneratorContext, create, registry
from ._runnable import AutoschedulerParams
from .errors import Error

_EXTENSIONS = {
    "static_library": ".a",
    "object": ".o",
    "c_header": ".h",
    "bundle": ".bundle",
    "pipe": ".pipe",
    "schedule": ".sched",
    "stmt": ".stmt",
    "stmt_html": ".stmt.html",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Compiles one of this script's generators.")
    parser.add_argument("-g", metavar="NAME", help=f"one of: {', '.join(registry)}")
    parser.add_argument("-f", metavar="FUNCTION", help="by default, the generator's name")
    parser.add_argument("-n", metavar="FILE_STEM", help="by default, the function's name")
    parser.add_argument("-o", metavar="FOLDER", type=Path, required=True)
    parser.add_argument(
        "-e", metavar="OUTPUTS", default="static_library,c_header", help=", ".join(_EXTENSIONS)
    )
    parser.add_argument("-p", metavar="PLUGINS", default="", help="autoschedulers to load")
    parser.add_argument("settings", nargs="*", metavar="NAME=VALUE", help="target= is needed")
    return parser


def _generate(options: argparse.Namespace, settings: dict[str, str], kinds: list[str]) -> None:
    for plugin in filter(None, options.p.split(",")):
        load_plugin(plugin)
    targets = settings.pop("target").split(",")
    autoscheduler = AutoschedulerParams(settings.pop("autoscheduler", ""))
    for key in [key for key in settings if key.startswith("autoscheduler.")]:
        autoscheduler.extra[key.partition(".")[2]] = settings.pop(key)
    name = options.g or next(iter(registry))
    with GeneratorContext(targets[0], autoscheduler):
        made = create(name, settings)
    function = options.f or name
    stem = options.n or function
    files = {OutputFileType[kind]: options.o / (stem + _EXTENSIONS[kind]) for kind in kinds}
    options.o.mkdir(parents=True, exist_ok=True)
    made.pipeline().compile_to(files, made.arguments(), function, targets)


def main(argv: Sequence[str] | None = None) -> None:
    """`-g NAME -f FUNCTION -o FOLDER -e OUTPUTS target=... NAME=VALUE`. It exits on a failure."""
    parser = _parser()
    options = parser.parse_intermixed_args(argv)
    settings = dict(each.partition("=")[::2] for each in options.settings)
    kinds = options.e.split(",")
    if not settings.get("target"):
        parser.error("give a target, as in target=host")
    if not options.g and len(registry) != 1:
        parser.error(f"choose a generator with -g; there are: {', '.join(registry)}")
    if unknown := [kind for kind in kinds if kind not in _EXTENSIONS]:
        parser.error(f"-e takes {', '.join(_EXTENSIONS)}, not {unknown[0]}")
    try:
        _generate(options, settings, kinds)
    except (Error, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
