"""Asks a symbolizer about addresses, and rearranges the debug information of test programs."""

import re
import shutil
import subprocess
from pathlib import Path

from harness import program


def tool(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def parse_chain(line):
    """[(function, file, line)], the real function first."""
    fields = line.rstrip("\n").split("\t")[:-1]
    return [(fields[i], fields[i + 1], int(fields[i + 2])) for i in range(0, len(fields), 3)]


def ask(runner, kind, path, addresses, *root, **options):
    questions = "".join(f"{address:x}\n" for address in addresses)
    namer = program("tests/symbols/name_addresses")
    return runner.run(namer, kind, path, *root, input=questions, **options)


def chains(runner, path, addresses, *root, kind="elf"):
    result = ask(runner, kind, path, addresses, *root)
    return [parse_chain(line) for line in result.stdout.splitlines()]


def names(runner, path, addresses, *root, kind="symbols"):
    """The real function at each address, or None."""
    found = chains(runner, path, addresses, *root, kind=kind)
    return [chain[0][0] if chain else None for chain in found]


class Conversation:
    """One symbolizer that stays open while its file changes."""

    def __init__(self, runner, kind, path, env=None):
        namer = program("tests/symbols/name_addresses")
        self.process = runner.start(namer, kind, path, stdin=subprocess.PIPE, env=env)

    def functions(self, address, time=0):
        print(f"{address:x} {time}", file=self.process.stdin, flush=True)
        return [place[0] for place in parse_chain(self.process.stdout.readline())]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _, errors = self.process.communicate(timeout=60)
        assert self.process.returncode == 0, errors


def symbols(path):
    """{name: range of addresses} of the code in the symbol table."""
    found = {}
    for line in tool("nm", "-S", "--defined-only", path).splitlines():
        start, size, kind, name = re.match(r"(\w+) (?:(\w\w+) )?(.) (.*)", line).groups("0")
        if kind in "TtWw":
            found[name] = range(int(start, 16), int(start, 16) + int(size, 16))
    return found


def build_id(path):
    return re.search(r"Build ID: (\w+)", tool("readelf", "-n", path, stderr=subprocess.DEVNULL))[1]


def by_build_id(folder, binary):
    """Where a debug folder keeps the debug file of `binary`."""
    digits = build_id(binary)
    return Path(folder, ".build-id", digits[:2], digits[2:] + ".debug")


def split(original, stripped, debug_file, *flags, link=False):
    """Copies `original` as a stripped binary and a debug file."""
    for path in stripped, debug_file:
        path.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", *flags, original, debug_file)
    linking = [f"--add-gnu-debuglink={debug_file}"] if link else []
    tool("objcopy", "--strip-all", *linking, original, stripped)
    return stripped


def copy(original, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(original, destination))
