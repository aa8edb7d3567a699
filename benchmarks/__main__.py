"""Runs a benchmark by its name: any module here that has a `main`."""

import argparse
import ast
import sys
from importlib import import_module
from pathlib import Path

from objrec_ros.errors import InputError

FOLDER = Path(__file__).parent
DEFAULT = "speed"


def summaries() -> dict[str, str]:
    """Modules are read and not imported, since some need ROS."""
    trees = {path.stem: ast.parse(path.read_bytes()) for path in sorted(FOLDER.glob("[!_]*.py"))}
    return {
        name: (ast.get_docstring(tree) or "").partition("\n")[0]
        for name, tree in trees.items()
        if any(isinstance(node, ast.FunctionDef) and node.name == "main" for node in tree.body)
    }


def main() -> None:
    known, words = summaries(), sys.argv[1:]
    parser = argparse.ArgumentParser(
        prog="dev bench",
        usage="%(prog)s [NAME] [ARGUMENTS]",
        description=f"Runs a benchmark, by default `{DEFAULT}`. `./dev bench NAME --help` gives its arguments.",
        epilog="benchmarks:\n" + "\n".join(f"  {name:14} {summary}" for name, summary in known.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", choices=known, metavar="NAME", help="one of those below")
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words.insert(0, DEFAULT)
    name = parser.parse_args(words[:1]).name
    sys.argv = [f"{parser.prog} {name}", *words[1:]]
    try:
        import_module(f"benchmarks.{name}").main()
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
