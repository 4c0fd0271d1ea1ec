"""Runs ptk with one of its outputs on a terminal of 24 lines."""

import fcntl
import os
import pty
import struct
import termios

from harness import program


def on_terminal(me, columns, *arguments, stream="stdout", **env):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    env = {"TERM": "xterm", "NO_COLOR": "", **env}
    me.run(program("ptk"), *arguments, env=env, **{stream: theirs})
    os.write(theirs, b"\0")
    text = b""
    while not text.endswith(b"\0"):
        text += os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    return text[:-1].decode()
