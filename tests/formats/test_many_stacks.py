"""Profiles with many distinct stacks: what reading them takes, and that the answers stay exact."""

import collections
import json
import random

import pytest

import ptk_bytes as raw
from harness import can_check, program

DEPTH, FUNCTIONS, PER_CHUNK = 20, 50, 2500
PATHS = 30 * PER_CHUNK


def functions_of(path):
    """The first three tell the paths apart."""
    return [path // FUNCTIONS**2, path // FUNCTIONS % FUNCTIONS, path % FUNCTIONS]


def write_paths(file, count, last_weight=1):
    """Each path is main, three functions that vary, and a tail that is always the same."""
    names = ["main", *(f"{level}{n}" for level in "abc" for n in range(FUNCTIONS))]
    names += [f"tail{n}" for n in range(DEPTH - 3)]
    ids = list(range(1, len(names) + 1))
    head = {
        raw.STRINGS: {1: [name.encode() for name in names]},
        raw.THREADS: {1: [1]},
        raw.EVENTS: {1: [1]},
        raw.FRAMES: {1: ids},
        raw.SYMBOLS: {1: ids, 3: ids},
        raw.STACKS: {1: [0], 2: [1]},
    }
    chunks = [raw.HEADER, *(raw.table(*table) for table in head.items())]
    tail = b"".join(map(raw.varint, ids[3 - DEPTH :]))
    for first in range(0, count, PER_CHUNK):
        paths = range(first, first + PER_CHUNK)
        # A parent is coded as the difference from the row's id, and -1 is stored as 1.
        parents = b"".join(raw.varint(2 * path * DEPTH + 1) + b"\1" * (DEPTH - 1) for path in paths)
        frames = b"".join(
            raw.varint(2 + a) + raw.varint(52 + b) + raw.varint(102 + c) + tail
            for a, b, c in map(functions_of, paths)
        )
        columns = [b"\1\2", raw.varint(len(parents)), parents]
        columns += [b"\2\0", raw.varint(len(frames)), frames]
        chunks.append(raw.chunk(raw.STACKS, raw.varint(PER_CHUNK * DEPTH) + b"".join(columns)))
        weights = [last_weight if path == count - 1 else 1 for path in paths]
        leaves = [1 + (path + 1) * DEPTH for path in paths]
        chunks.append(raw.table(raw.SAMPLES, {2: weights, 4: leaves, 5: weights}))
    file.write_bytes(b"".join(chunks) + raw.chunk(raw.END))


def run_measured(me, *words):
    output = me.run(program("tests/bench/timed"), "usage.json", program("ptk"), *words).stdout
    return output, json.loads((me.dir / "usage.json").read_text())["peak"]


def test_memory_follows_the_paths_and_a_change_is_traced_to_the_last_one(me):
    write_paths(me.dir / "small.ptk", PER_CHUNK)
    write_paths(me.dir / "before.ptk", PATHS)
    write_paths(me.dir / "after.ptk", PATHS, last_weight=1_000_001)
    least = run_measured(me, "report", "small.ptk")[1]
    report, for_report = run_measured(me, "report", "--json", "before.ptk")
    diff, for_diff = run_measured(me, "diff", "--json", "before.ptk", "after.ptk")
    for_svg = run_measured(me, "export", "before.ptk", "-o", "before.svg")[1]

    totals = {row["name"]: row["total"] for row in json.loads(report)["functions"]}
    assert [totals[name] for name in ("main", "a0", "c7", "tail16")] == [PATHS, 2500, 1500, PATHS]
    varying = [f"{level}{n}" for level, n in zip("abc", functions_of(PATHS - 1))]
    assert json.loads(diff)["path"] == ["main", *varying, *(f"tail{n}" for n in range(DEPTH - 3))]
    if can_check("the bounds on memory"):
        # In bytes for each row of the stacks. One profile's tables take 11.
        each = [(peak - least) / (PATHS * DEPTH) for peak in (for_report, for_svg, for_diff)]
        assert each[0] < 25 and each[1] < 35 and each[2] < 55, each


@pytest.mark.parametrize("options", [(), ("-g",)], ids=["without a call tree", "with one"])
def test_totals_count_recursion_once_in_paths_of_any_shape(me, options):
    rng = random.Random(7)
    paths = [("main",)]
    for _ in range(400):
        base = rng.choice(paths)
        paths.append(base[: rng.randint(1, len(base))] + (*rng.choices("pqrstu", k=90),))
        paths.append(paths[-1][: rng.randint(1, len(paths[-1]))])
    weights = [rng.randint(1, 99) for _ in paths]
    own, totals = collections.Counter(), collections.Counter()
    for path, weight in zip(paths, weights):
        own[path[-1]] += weight
        totals.update(dict.fromkeys(path, weight))
    lines = (f"{';'.join(path)} {weight}\n" for path, weight in zip(paths, weights))
    (me.dir / "in.folded").write_text("".join(lines))
    rows = json.loads(me.ptk("report", "in.folded", "--json", *options).stdout)["functions"]
    found = {row["name"]: (row["self"], row["total"]) for row in rows}
    assert found == {name: (own[name], totals[name]) for name in totals}


def test_a_diff_keeps_a_function_apart_from_a_thread_of_its_name(me):
    tables = raw.sample_tables()
    tables[raw.THREADS][3] = [7, 6]  # "work" and "main"
    (me.dir / "in.ptk").write_bytes(raw.profile(tables))
    rows = json.loads(me.ptk("diff", "in.ptk", "in.ptk", "--json").stdout)["functions"]
    totals = {row["name"]: row["total"]["after"] for row in rows}
    assert totals == {"main": 11000, "work": 13000, "step": 13000, "[libw.so]": 2000}
