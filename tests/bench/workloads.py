"""The programs that more than one benchmark records. Each function gives a command."""

from pathlib import Path

from measure import Command, run

PYTHON_WORK = """
import json, re
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
rows = [{"id": i, "name": f"row {i}", "tags": list(range(i % 7))} for i in range(20000)]
for _ in range(12):
    fib(27)
    text = json.dumps(sorted(rows, key=lambda row: row["name"]))
    json.loads(text)
    re.findall(r"row (\\d+)", text)
"""

REGEX_PROGRAM = """
#include <iostream>
#include <regex>
int main(int, char **argv) {
    std::cout << std::regex_replace(std::string(argv[1]), std::regex(argv[2]), "$1");
}
"""

UNIT = """
#include <map>
#include <regex>
#include <sstream>
extern "C" size_t unit() {
    std::map<std::string, int> seen;
    for (int i = 0; i < 200; i++) {
        std::ostringstream text;
        text << "row " << i * 7919 << " of name-" << i % 97;
        std::regex pattern("([a-z]+) ([0-9]+) of (\\\\w+)-(\\\\d{1,3})");
        seen[std::regex_replace(text.str(), pattern, "$4:$2")]++;
    }
    return seen.size();
}
"""
UNITS = 64


def cpython(folder: Path) -> Command:
    (folder / "work.py").write_text(PYTHON_WORK)
    return [run(["python3", "-c", "import sys; print(sys.executable)"], folder).strip(), "work.py"]


def compiler(folder: Path) -> Command:
    (folder / "regex.cc").write_text(REGEX_PROGRAM)
    return ["g++", "-O2", "-c", "regex.cc", "-o", "/dev/null"]


def large_program(folder: Path) -> Command:
    """Private copies of one unit full of templates, with all their DWARF, and each of them run."""
    (folder / "unit.cc").write_text(UNIT)
    run(["g++", "-O2", "-g", "-fno-gnu-unique", "-c", "unit.cc"], folder)
    run(["ld", "-r", "--force-group-allocation", "unit.o", "-o", "whole.o"], folder)
    names = [f"unit{i}" for i in range(UNITS)]
    for name in names:
        private = ["--redefine-sym", f"unit={name}", "--keep-global-symbol", name]
        run(["objcopy", *private, "whole.o", f"{name}.o"], folder)
    declared = "".join(f'extern "C" unsigned long {name}();\n' for name in names)
    calls = " + ".join(f"{name}()" for name in names)
    (folder / "main.cc").write_text(f"{declared}int main() {{ return !({calls}); }}\n")
    run(["g++", "-O2", "-g", "main.cc", *(f"{name}.o" for name in names), "-o", "large"], folder)
    return [folder / "large"]
