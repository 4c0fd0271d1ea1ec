"""The .ptk reader, on files of every stored version and on files that break the rules."""

import gzip
import struct
from pathlib import Path

import ptk_bytes as ptk
import pytest

HERE = Path(__file__).parent


def fold(me, data, status=0):
    (me.dir / "profile.ptk").write_bytes(data)
    return me.ptk("export", "--format", "folded", status=status)


@pytest.mark.parametrize("view", ["cpu", "wait"])
def test_a_recording_of_version_1_still_reads_the_same(me, view):
    """Never record this file again: users have files like it."""
    result = me.ptk("export", HERE / "version-1.ptk", "--format=folded", "--tags", "--view", view)
    assert (result.stdout, result.stderr) == ((HERE / f"version-1-{view}.folded").read_text(), "")


def test_a_file_of_version_2_holds_the_same_rows_as_its_twin_of_version_1(me):
    """Never write these files again. A copy shows every value, since it is made from the rows."""
    for version in 1, 2:
        stored = HERE / f"version-{version}-processes.ptk"
        assert stored.read_bytes()[8] == version
        assert me.ptk("export", stored, "-o", f"{version}.ptk").stderr == ""
    assert (me.dir / "1.ptk").read_bytes() == (me.dir / "2.ptk").read_bytes()
    assert (me.dir / "1.ptk").stat().st_size <= stored.stat().st_size * 1.05


@pytest.mark.parametrize(
    "version, kind, columns",
    [
        (1, ptk.READINGS, [4]),
        (2, ptk.FACTS, [4]),
        (2, ptk.READINGS, [4, 4]),
        (2, ptk.READINGS, [4, 1]),
    ],
    ids=["in version 1", "in another table", "twice", "out of order"],
)
def test_a_predicted_column_is_refused_where_there_can_be_none(me, version, kind, columns):
    def with_columns(version, kind, columns):
        # One row, whose value is as guessed.
        content = b"\1" + b"".join(ptk.column(number, [1], coding=5) for number in columns)
        data = ptk.profile(ptk.sample_tables(), extra=ptk.chunk(kind, content))
        return data[:8] + struct.pack("<I", version) + data[12:]

    assert fold(me, with_columns(2, ptk.READINGS, [1, 4])).stderr == ""
    assert "has an invalid" in fold(me, with_columns(version, kind, columns), status=1).stderr


def test_a_file_built_from_the_documentation_is_read(me):
    ptk.write_sample(me.dir / "profile.ptk")
    assert me.folded() == ptk.EXPECTED
    assert me.folded("--view", "wait") == {("io 2", "main", "[waiting: disk]"): 16000}


def test_unknown_chunks_and_columns_are_skipped(me):
    tables = ptk.sample_tables()
    tables[ptk.SAMPLES] = {99: [b"x"] * 5, **tables[ptk.SAMPLES]}
    assert fold(me, ptk.profile(tables, extra=ptk.chunk(1000, b"later"))).stderr == ""
    assert me.folded() == ptk.EXPECTED


def test_codings_are_as_documented(me):
    tables = ptk.sample_tables()
    samples = tables.pop(ptk.SAMPLES)
    del tables[ptk.STACKS]
    # Parents 0, 1, 1, 0 of rows 1 to 4, against their ids; frames 1, 2, 3, 2 against each other.
    stacks = b"\4" + ptk.column(1, [1, 1, 3, 7], coding=2) + ptk.column(2, [2, 2, 2, 1], coding=1)
    head = ptk.profile(tables).removesuffix(ptk.chunk(ptk.END))
    rest = ptk.chunk(ptk.STACKS, stacks) + ptk.table(ptk.SAMPLES, samples) + ptk.chunk(ptk.END)
    fold(me, head + rest)
    assert me.folded() == ptk.EXPECTED


@pytest.mark.parametrize(
    "kind, column, value, name",
    [
        (ptk.STRINGS, 1, b"app", "text"),
        (ptk.MODULES, 1, 11, "path"),
        (ptk.THREADS, 4, 2, "first"),
        (ptk.EVENTS, 2, 200, "unit"),
        (ptk.FRAMES, 2, 2, "module"),
        (ptk.SYMBOLS, 1, 4, "frame"),
        (ptk.SYMBOLS, 2, 2, "depth"),
        (ptk.STACKS, 1, 4, "parent"),
        (ptk.SAMPLES, 3, 2, "thread"),
        (ptk.SAMPLES, 4, 5, "stack"),
        (ptk.SAMPLES, 4, 2**32, "stack"),
        (ptk.SAMPLES, 6, 2, "event"),
        (ptk.SAMPLES, 9, 200, "state"),
    ],
)
def test_a_value_out_of_range_is_refused(me, kind, column, value, name):
    tables = ptk.sample_tables()
    tables[kind][column][-1] = value
    assert f"has an invalid {name}" in fold(me, ptk.profile(tables), status=1).stderr


def test_a_missing_column_cannot_point_into_an_empty_table(me):
    data = ptk.profile({ptk.SAMPLES: {2: [5]}})
    assert "invalid thread" in fold(me, data, status=1).stderr


def test_a_newer_version_is_refused(me):
    data = bytearray(ptk.profile(ptk.sample_tables()))
    data[8:12] = struct.pack("<I", 3)
    error = fold(me, data, status=1).stderr
    assert "format version 3" in error and "newer ptk" in error


def test_a_cut_file_gives_its_sound_part_and_a_copy_keeps_the_warning(me):
    result = fold(me, ptk.profile(ptk.sample_tables())[:-3])
    assert "cut short" in result.stderr and len(result.stdout.splitlines()) == 3
    me.ptk("export", "-o", "copy.ptk")
    assert "profile.ptk: it is cut short" in me.ptk("report", "copy.ptk").stderr


def test_profiles_joined_with_cat_are_not_taken_for_one(me):
    assert "more after the end" in fold(me, ptk.profile(ptk.sample_tables()) * 2).stderr


def test_a_gzipped_profile_is_read_from_standard_input(me):
    data = gzip.compress(ptk.profile(ptk.sample_tables()))
    folded = me.ptk("export", "-", "--format", "folded", input=data, text=False).stdout
    assert b"app;main;work;step 9000\n" in folded


def test_limits(me):
    def stacks(first, end):
        return ptk.table(ptk.STACKS, {1: list(range(first, end))})

    deep = ptk.HEADER + stacks(0, 60000) + stacks(60000, 100001)
    assert "more than 100000 frames" in fold(me, deep, status=1).stderr
    long_name = ptk.profile({ptk.STRINGS: {1: [b"x" * (2**20 + 1)]}})
    assert "invalid text" in fold(me, long_name, status=1).stderr
    many_rows = ptk.HEADER + ptk.chunk(ptk.FACTS, ptk.varint(2**30))
    assert "number of rows" in fold(me, many_rows, status=1).stderr
    swelling = ptk.HEADER + ptk.chunk(ptk.FACTS, bytes(100000), plain_size=10)
    assert "stated size" in fold(me, swelling, status=1).stderr
    huge = ptk.HEADER + ptk.chunk(ptk.FACTS, b"x", plain_size=2**31)
    assert "damaged" in fold(me, huge, status=1).stderr
