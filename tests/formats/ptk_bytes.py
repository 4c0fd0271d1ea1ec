"""Builds .ptk files from docs/file-format.md alone, so that the page and the reader must agree."""

import struct
import zlib

HEADER = b"\x89PTK\r\n\x1a\n" + struct.pack("<I", 1)
END, UNTIMED = 1, 2
STRINGS, MODULES, THREADS, EVENTS, FRAMES, SYMBOLS, STACKS, SAMPLES = range(16, 24)
LIVES, FACTS, READINGS, NOTICES = range(24, 28)
COUNT, MICROSECONDS, NANOSECONDS = 0, 1, 3


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def chunk(kind, content=b"", plain_size=None):
    stored = zlib.compress(content)
    head = struct.pack("<III", kind, len(stored), plain_size or len(content))
    return head + struct.pack("<I", zlib.crc32(head + stored)) + stored


def column(number, values, coding=0):
    if isinstance(values[0], bytes):
        coding, data = 3, b"".join(text + b"\0" for text in values)
    else:
        data = b"".join(map(varint, values))
    return varint(number) + varint(coding) + varint(len(data)) + data


def table(kind, columns):
    """`columns` maps each column's number to its values."""
    count = len(next(iter(columns.values())))
    content = b"".join(column(number, values) for number, values in columns.items())
    return chunk(kind, varint(count) + content)


def sample_tables(event=b"cpu-clock", unit=MICROSECONDS, facts=None):
    """A run of two threads in libw.so whose stacks are EXPECTED, with one wait."""
    facts = facts or {}
    texts = [b"/usr/lib/libw.so", b"app", b"io 2", event, b"wait", b"main", b"work", b"step"]
    texts += [b"w.c", b"c0ffee", *(name.encode() for name in facts)]
    tables = {
        STRINGS: {1: texts},
        MODULES: {1: [1], 2: [10]},
        THREADS: {1: [40, 40], 2: [40, 41], 3: [2, 3], 4: [0, 1]},
        EVENTS: {1: [4, 5], 2: [unit, MICROSECONDS], 3: [0, 1]},
        FRAMES: {1: [0x10, 0x20, 0x30], 2: [1, 1, 1]},
        SYMBOLS: {1: [1, 2, 2], 2: [0, 0, 1], 3: [6, 7, 8], 4: [9, 9, 9], 5: [3, 14, 15]},
        STACKS: {1: [0, 1, 1, 0], 2: [1, 2, 3, 2]},
        SAMPLES: {
            1: [3_000_000, 1_000_000, 2_000_000, 4_000_000, 5_000_000],
            2: [1000, 2000, 4000, 8000, 16000],
            3: [0, 0, 1, 0, 1],
            4: [2, 3, 4, 2, 1],
            5: [1, 1, 1, 1, 1],
            6: [0, 0, 0, 0, 1],
            8: [0, 0, 4, 0, 0],
            9: [0, 0, 0, 0, 1],
        },
    }
    if facts:
        tables[FACTS] = {1: list(range(11, 11 + len(facts))), 4: list(facts.values())}
    return tables


EXPECTED = {
    ("app", "main", "work", "step"): 9000,
    ("app", "main", "[libw.so]"): 2000,
    ("io 2", "[truncated]", "work", "step"): 4000,
}


def profile(tables, extra=b""):
    body = b"".join(table(kind, columns) for kind, columns in tables.items())
    return HEADER + extra + body + chunk(END)


def write_sample(path, **options):
    path.write_bytes(profile(sample_tables(**options)))
    return path
