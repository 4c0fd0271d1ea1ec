"""Runs the benchmarks that are named, or all of them."""

import importlib
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(1, str(HERE.parent))


def main() -> None:
    known = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    names, sys.argv[1:] = sys.argv[1:] or known, []
    for name in names:
        if name not in known:
            sys.exit(f"there is no benchmark '{name}'; there are: {', '.join(known)}")
    for name in names:
        print(f"\n===== {name} =====", flush=True)
        importlib.import_module(f"bench_{name}").main()


if __name__ == "__main__":
    main()
