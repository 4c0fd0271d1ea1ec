"""What a frame costs our walker and libunwind, on the same samples of real programs."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
JUDGE = Path("build/release/tests/unwind/compare_walkers")
PYTHON = "import json\nfor i in range(100000): json.loads(json.dumps({'a': [i, 2.5, 'x'] * 9}))"
REGEX = '#include <regex>\nbool f(char *s) { return std::regex_match(s, std::regex("a+")); }\n'


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def workloads(folder):
    source = folder / "regex.ii"
    preprocess = ["g++", "-E", "-x", "c++", "-", "-o", source]
    subprocess.run(preprocess, input=REGEX, text=True, check=True)
    compiler = output_of("g++", "-print-prog-name=cc1plus").strip()
    return {
        "CPython": ["/usr/bin/python3", "-c", PYTHON],
        "cc1plus": [compiler, "-fpreprocessed", "-quiet", "-O2", source, "-o", os.devnull],
    }


def main():
    subprocess.run(["make", "-s", JUDGE], cwd=ROOT, check=True)
    print("| Workload | Frames | Same chain | First pass | Warm | libunwind | Warm ratio |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, command in workloads(Path(folder)).items():
            result = json.loads(output_of(ROOT / JUDGE, "999", *command))
            cold, warm, theirs = (result[f"{key}_ns"] for key in ("cold", "warm", "libunwind"))
            print(
                f"| {name} | {result['frames']:,} | {result['same']:,} of {result['samples']:,} "
                f"| {cold:.0f} ns | {warm:.0f} ns | {theirs:.0f} ns | {theirs / warm:.0f}x |"
            )


if __name__ == "__main__":
    main()
