"""Runs the project's makefile on what is built already, and reads ptk's help."""

import functools
import os
import re
import subprocess

from harness import BIN, BUILD, ROOT, program, public_folder

COMMANDS = sorted(path.stem for path in (ROOT / "src/cli/commands").glob("*.c"))


def output(*command, **options):
    """The standard output of a command that must succeed and warn of nothing."""
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def make(*arguments, folder=ROOT, run=output, **options):
    where = ["-C", folder, f"BUILD={BUILD}", f"BIN={BIN}"] if folder == ROOT else ["-C", folder]
    clean = {key: os.environ[key] for key in ("PATH", "HOME", "PTK_NO_CACHE") if key in os.environ}
    return run("make", "-s", "-o", "all", *where, *arguments, env=clean, **options)


@functools.cache
def installed():
    prefix = public_folder() / "installed"
    make("install", f"PREFIX={prefix}")
    return prefix


def files_below(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@functools.cache
def options_in_help(command):
    rows = re.findall(
        r"^  (?:(-\w)(?:, )?|    )(--[\w-]+)?", output(program("ptk"), command, "--help"), re.M
    )
    return {option for row in rows for option in row if option}
