"""Builds test programs and runs the real binaries on them."""

import atexit
import fcntl
import functools
import itertools
import json
import os
import pty
import shutil
import struct
import subprocess
import tempfile
import termios
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
BIN = Path(os.environ.get("PTK_BIN", ROOT))
BUILD = Path(os.environ.get("PTK_BUILD", ROOT / "build" / "release"))
SANITIZED = bool(os.environ.get("PTK_SANITIZE"))
DROP_PRIVILEGES = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# The kernel's allowance of locked memory is per user, so each pytest process has a user of its own.
AS_LONE_USER = ["setpriv", f"--reuid={50000 + os.getpid() % 10000}", *DROP_PRIVILEGES[2:]]


@functools.cache
def public_folder():
    """Programs run from here, since the ordinary user may be unable to enter the checkout."""
    path = Path(tempfile.mkdtemp(prefix="ptk-bin-"))
    path.chmod(0o755)
    atexit.register(shutil.rmtree, path)
    return path


@functools.cache
def cache_root():
    """Holds the runners' caches. It is emptied after each test."""
    path = public_folder() / "caches"
    path.mkdir()
    path.chmod(0o1777)
    return path


cache_numbers = itertools.count()


@functools.cache
def program(name):
    """The path of a program that make built: "ptk", "tdb", or a path under the build folder."""
    source = BIN / name if (BIN / name).is_file() else BUILD / name
    return Path(shutil.copy(source, public_folder()))


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")


left_out = set()


def can_check(what):
    """False under the sanitizers, which change memory use, page faults and speed. The test goes on,
    and if the rest of it passes it is reported as skipped, naming `what`."""
    if SANITIZED:
        left_out.add(what)
    return not SANITIZED


class MissedTolerance(AssertionError):
    pass


def assert_near(measured, expected, **tolerance):
    """Compares a sampled figure within `rel` or `abs`. A miss is the only failure after which a
    test marked `statistical` is run again. Zero is not noise, so it fails at once."""
    __tracebackhide__ = True
    assert measured, "nothing was measured"
    wanted = pytest.approx(expected, **tolerance)
    if measured != wanted:
        raise MissedTolerance(f"{measured} is not {wanted}")


def corpus(name):
    path = ROOT.parent / "shared" / "corpus" / name
    if not path.exists():
        pytest.skip("the outside test data in ../shared/corpus is absent")
    return path


@functools.cache
def build(source, *flags, compiler="gcc"):
    """Compiles tests/fixtures/SOURCE once a run, as a distribution would, into a file named after
    the source."""
    need(compiler)
    folder = Path(tempfile.mkdtemp(dir=public_folder()))
    folder.chmod(0o755)
    output = folder / Path(source).stem
    defaults = ["-O2", "-g", "-D_GNU_SOURCE", "-pthread", f"-I{ROOT}"]
    subprocess.run([compiler, *defaults, FIXTURES / source, *flags, "-o", output], check=True)
    return output


def different_builds(binary, folder, count):
    """Copies of a program or library, named p0, p1 and so on, each with a build id of its own."""
    contents = Path(binary).read_bytes()
    start = contents.index(struct.pack("<3I", 4, 20, 3) + b"GNU\0") + 16
    paths = [Path(folder) / f"p{index}" for index in range(count)]
    for index, path in enumerate(paths):
        path.write_bytes(contents[:start] + struct.pack("<I", index) + contents[start + 4 :])
        path.chmod(0o755)
    return paths


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def parse_folded(text):
    """Folded stacks as {(thread, outermost, ..., leaf): weight}."""
    stacks = {}
    for line in text.splitlines():
        stack, weight = line.rsplit(" ", 1)
        key = tuple(stack.split(";"))
        assert key not in stacks, f"repeated stack: {line}"
        stacks[key] = int(weight)
    return stacks


def has_chain(stack, *chain):
    """Whether the functions of `chain` call each other directly somewhere in `stack`."""
    return any(stack[i : i + len(chain)] == chain for i in range(len(stack)))


def weight_under(stacks, *chain):
    return sum(weight for stack, weight in stacks.items() if has_chain(stack, *chain))


def share_under(stacks, *chain):
    return weight_under(stacks, *chain) / sum(stacks.values())


class Runner:
    """Runs commands in one folder as one user."""

    def __init__(self, folder, ordinary, as_user=DROP_PRIVILEGES):
        self.dir = folder
        self.is_root = os.geteuid() == 0 and not ordinary
        self.prefix = as_user if ordinary and os.geteuid() == 0 else []
        self.cache = cache_root() / str(next(cache_numbers))
        self.env = {
            **os.environ,
            "HOME": str(folder),
            "XDG_CACHE_HOME": str(self.cache),
            "PTK_NO_CACHE": "",
            # A sanitizer's report must not pass for one of the product's own exit statuses.
            "ASAN_OPTIONS": "exitcode=99",
            "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1",
        }

    def _launch(self, function, command, env, options):
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.dir}
        if options.pop("text", True):
            defaults.update(encoding="utf-8", errors="surrogateescape")
        arguments = [*self.prefix, *map(str, command)]
        return function(arguments, env={**self.env, **(env or {})}, **{**defaults, **options})

    def start(self, *command, env=None, **options):
        return self._launch(subprocess.Popen, command, env, options)

    def run(self, *command, status=0, env=None, **options):
        """Runs to the end and asserts the exit status, unless `status` is None."""
        result = self._launch(subprocess.run, command, env, {"timeout": 120, **options})
        assert status is None or result.returncode == status, result.stderr
        return result

    def on_terminal(self, *command, streams=("stdout",), columns=80, env=None, **options):
        """What the command shows when `streams` are a terminal of 24 lines."""
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        env = {"TERM": "xterm", "NO_COLOR": "", **(env or {})}
        self.run(*command, env=env, **dict.fromkeys(streams, theirs), **options)
        os.write(theirs, b"\0")
        text = b""
        while not text.endswith(b"\0"):
            text += os.read(ours, 65536)
        os.close(ours)
        os.close(theirs)
        return text[:-1].decode()

    def ptk(self, *arguments, **options):
        return self.run(program("ptk"), *arguments, **options)

    def folded(self, *arguments):
        """The stacks of profile.ptk, or of what `arguments` name."""
        return parse_folded(self.ptk("export", "--format", "folded", *arguments).stdout)

    def report(self, *arguments):
        return json.loads(self.ptk("report", "--json", *arguments).stdout)
