"""A shell in a tmux server of its own, to type into and to read."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

from harness import need, program, wait_until

ROW = re.compile(r"^ *([\d.]+)% +([\d.]+)% +(?:[\d.]+ [mun]?s|[\d.,]+)? +(\S+) +(\S.*)$")


def function_rows(text):
    """The table as {function: (self, total, module)}, in its order."""
    matches = filter(None, map(ROW.match, text.splitlines()))
    return {m[4].strip(): (float(m[1]), float(m[2]), m[3]) for m in matches}


def hottest(text):
    return next(iter(function_rows(text)), None)


def sample_count(text):
    match = re.search(r"([\d,]+) samples?, ", text)
    return int(match[1].replace(",", "")) if match else 0


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0]
    except (FileNotFoundError, ProcessLookupError):
        return "X"


def has_ended(pid):
    return state_of(pid) in "ZX"


class Screen:
    def __init__(self, runner):
        need("tmux")
        self.runner = runner
        self.dir = runner.dir
        shell = "PS1='$ ' HISTFILE= exec bash --norc --noprofile --noediting"
        self.tmux("new-session", "-d", "-x", 100, "-y", 30, shell)
        self.wait("$")

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-S", self.dir / "tmux", "-f", "/dev/null", *arguments]
        env = {"LC_ALL": "C.UTF-8", "NO_COLOR": "", "SHELL": "/bin/sh", "TMUX": ""}
        return self.runner.run(*command, env=env, stdin=subprocess.DEVNULL).stdout

    def close(self):
        """Also ends what a failed test, or a ptk that was killed, has left running here."""
        for name in ("script", "ptk", "live"):
            with contextlib.suppress(OSError, ValueError):
                pid = self.pid(name)
                if Path(f"/proc/{pid}/cwd").samefile(self.dir):
                    os.kill(pid, signal.SIGKILL)
                    wait_until(lambda: has_ended(pid))
        self.tmux("kill-server")

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def fact(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def enter(self, line):
        self.press("-l", line)
        self.press("Enter")

    def wait(self, wanted):
        """Returns the screen as soon as it holds the text, or satisfies the function."""
        deadline = time.monotonic() + 60
        while True:
            text = self.text()
            if wanted in text if isinstance(wanted, str) else wanted(text):
                return text
            assert time.monotonic() < deadline, f"waited in vain for {wanted}:\n{text}"
            time.sleep(0.03)

    def top(self, *arguments, before=""):
        """Starts ptk top under a plain shell, which unlike bash repairs no terminal."""
        command = shlex.join(map(str, [program("ptk"), "top", "-d", "0.1", *arguments]))
        (self.dir / "run.sh").write_text(
            "trap : INT QUIT; ulimit -c 0; echo $$ >script.pid; stty -g >before\n"
            f"sh -c 'echo $$ >ptk.pid; exec \"$@\"' sh env {before} {command}\n"
            'status=$?; stty -g >after; echo "status $status."\n'
        )
        self.enter("sh run.sh")

    def pid(self, name):
        return int((self.dir / f"{name}.pid").read_text())

    def is_plain(self):
        flags = [self.fact(name) for name in ("alternate_on", "cursor_flag", "keypad_cursor_flag")]
        return flags == ["0", "1", "0"]

    def ended(self, status):
        """Asserts the exit status and that the terminal is as it was. Returns the screen."""
        text = self.wait(lambda text: re.search(r"^.*status \d+\.$", text, re.M))
        assert f"status {status}.\n" in text
        assert self.is_plain()
        assert (self.dir / "after").read_text() == (self.dir / "before").read_text()
        return self.text("-S", "-")
