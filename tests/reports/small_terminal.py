"""Runs ptk with one of its outputs on a terminal of 24 lines."""

from harness import program


def on_terminal(me, columns, *arguments, stream="stdout", **env):
    return me.on_terminal(program("ptk"), *arguments, streams=[stream], columns=columns, env=env)
