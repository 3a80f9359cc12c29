"""Without a command: print the build info, run a self-check and benchmark against PyTorch."""

import argparse
import atexit
import sys
from pathlib import Path
from types import ModuleType

from torch_resize._override.state import enable
from torch_resize._self_check import run_self_check


def _run_script(script: str, arguments: list[str]) -> None:
    switch = enable()

    @atexit.register
    def print_call_counts() -> None:
        print("torch_resize: eager calls handled, and fallbacks to PyTorch", file=sys.stderr)
        for name, (handled_count, fallback_count) in switch.calls.items():
            print(f"  {name:18}{handled_count:10}{fallback_count:10}", file=sys.stderr)

    sys.argv = [script, *arguments]
    sys.path[0] = str(Path(script).resolve().parent)
    # runpy would restore sys.modules["__main__"] when the script returns, while its threads and
    # exit handlers may still pickle objects that it defines.
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = str(Path(script).absolute())
    exec(compile(Path(script).read_bytes(), module.__file__, "exec"), vars(module))


def main() -> int:
    parser = argparse.ArgumentParser("python -m torch_resize", description=__doc__)
    run_parser = parser.add_subparsers(dest="command").add_parser(
        "run", help="run an unmodified script under enable(), and count its calls"
    )
    run_parser.add_argument("script")
    run_parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed to the script")
    options = parser.parse_args()
    if options.command is None:
        return 0 if run_self_check() else 1
    if not Path(options.script).is_file():
        run_parser.error(f"script must be a file, got {options.script!r}")
    # argparse would drop a "--" that is meant for the script.
    _run_script(options.script, sys.argv[sys.argv.index(options.script, 2) + 1 :])
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
