"""perf-PID.map and jitdump files, also while they grow."""

import random
import struct

import pytest
from naming import Conversation, ask, names

MAP = "1000 20 JS:*hot /app/a b.js:3:9\n0x0000000000001020 0x10 void Main.run(int)\n"
ADDRESSES = [0xFFF, 0x1000, 0x101F, 0x1020, 0x1030]
EXPECTED = [None, *["JS:*hot /app/a b.js:3:9"] * 2, "void Main.run(int)", None]


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


def dump_header(flags=0):
    return struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, flags)


def record(kind, time, body):
    return struct.pack("<IIQ", kind, 16 + len(body), time) + body


def load(time, start, size, name):
    fields = struct.pack("<II4Q", 1, 1, start, start, size, 0)
    return record(0, time, fields + name + b"\0" + bytes(size))


@pytest.mark.parametrize(
    "text",
    [
        MAP,
        MAP.rstrip(),
        MAP.replace("\n", " \r\n\r\n"),
        MAP.replace("\n", "\r"),
        "\ufeff" + MAP,
        "start size name\n" + MAP.replace("1000 20 ", "  1000\t20\t"),
        "9000 10 " + "x" * 70000 + " 1030 10 tail\n" + MAP,
        MAP + "1030 10\n1030 -1 a\n1030 0 b\nffffffffffffffff ffffffffffffffff c\n\0\0\n",
    ],
    ids=["clean", "no-newline", "crlf", "cr", "bom", "header", "long-line", "nonsense"],
)
def test_map_spellings(me, text):
    (me.dir / "map").write_bytes(text.encode())
    assert names(me, "map", ADDRESSES, kind="jit") == EXPECTED


def test_map_that_grows_and_is_written_anew(me):
    path = me.dir / "map"
    path.touch()
    with Conversation(me, "jit", path) as namer:
        assert namer.functions(0x1000) == []
        append(path, b"1000 100 first\n2000 1")
        assert (namer.functions(0x1000), namer.functions(0x2000)) == (["first"], [])
        append(path, b"0 second\n1080 10 reused\n")
        assert namer.functions(0x200F) == ["second"]
        assert namer.functions(0x1080) == ["reused"]
        path.write_text("1000 100 anew\n" + "3000 10 another\n" * 9)
        assert (namer.functions(0x1080), namer.functions(0x3000)) == (["anew"], ["another"])


def test_the_last_of_overlapping_entries_holds(me):
    generator = random.Random(3)
    entries = [
        (generator.randrange(1 << 20), generator.randrange(1, 2 << i % 14), f"f{i}")
        for i in range(5000)
    ]
    (me.dir / "map").write_text("".join(f"{a:x} {size:x} {name}\n" for a, size, name in entries))
    addresses = [generator.randrange(1 << 20) for _ in range(300)]
    expected = [
        next((name for a, size, name in reversed(entries) if a <= address < a + size), None)
        for address in addresses
    ]
    assert names(me, "map", addresses, kind="jit") == expected


def test_jitdump_names_code_by_time(me):
    path = me.dir / "dump"
    move = record(1, 400, struct.pack("<II5Q", 1, 1, 0x9000, 0x1000, 0x9000, 0x40, 0))
    content = (
        dump_header()
        + load(100, 0x1000, 0x40, b"old")
        + record(2, 150, bytes(100000))
        + load(160, 0x100000, 200000, b"large")
        + load(200, 0x1000, 0x40, b"new")
        + move
    )
    path.touch()
    with Conversation(me, "jit", path) as namer:
        for start, end in [(0, 2), (2, 30), (30, 98)]:
            append(path, content[start:end])
            assert namer.functions(0x1000, 100) == []
        append(path, content[98:])
        at = {time: namer.functions(0x1010, time) for time in (50, 199, 200, 999)}
        assert at == {50: ["old"], 199: ["old"], 200: ["new"], 999: ["new"]}
        assert namer.functions(0x9010, 500) == ["new"]
        assert namer.functions(0x100000 + 199999, 500) == ["large"]


def test_jitdump_timed_in_cycles_gives_the_latest(me):
    (me.dir / "dump").write_bytes(dump_header(1) + load(1, 16, 8, b"old") + load(2, 16, 8, b"new"))
    assert names(me, "dump", [16], kind="jit") == ["new"]


@pytest.mark.parametrize("size", [0, 15, 17, 0xFFFFFFFF])
def test_jitdump_keeps_what_precedes_a_bad_record(me, size):
    bad = struct.pack("<IIQ", 0, size, 2) + bytes(30)
    (me.dir / "dump").write_bytes(dump_header() + load(1, 16, 8, b"good") + bad)
    result = ask(me, "jit", "dump", [16, 0])
    assert result.stdout == "good\t\t0\t\n\n" and "leaves out" in result.stderr
