"""Regions of a program, in the results and the gate of ptk stat."""

import json

import pytest
from harness import program
from pytest import approx

PASS, FAIL, UNJUDGED, MISUSE = 0, 121, 122, 125


def parts(processes=1, pages=100):
    return [program("tests/library/parts"), processes, pages]


def region_of(user, name):
    (region,) = json.loads((user.dir / name).read_text())["regions"]
    assert region["name"] == "memory/touch"
    return {measure["name"]: measure for measure in region["events"] + region["per_call"]}


def test_each_run_brings_its_regions_and_leaves_nothing(anyone):
    options = ["-r", 3, "--warmup", 1, "-e", "minor-faults", "-o", "a.json", "-o", "a.txt"]
    anyone.ptk("stat", *options, "--", *parts(), env={"TMPDIR": str(anyone.dir)})
    region = region_of(anyone, "a.json")
    assert region["calls"]["values"] == [10, 10, 10]
    assert region["minor-faults"]["values"] == [approx(1000, abs=10)] * 3
    assert region["page-faults.p50"]["value"] == 100
    assert 0 < region["elapsed_s.p50"]["value"] <= region["elapsed_s.max"]["value"]
    assert "memory/touch/elapsed_s.p99" in (anyone.dir / "a.txt").read_text()
    assert {path.name for path in anyone.dir.iterdir()} == {"a.json", "a.txt", "saved.json"}


def test_processes_add_up_and_their_percentiles_are_bounds(me):
    me.ptk("stat", "-o", "a.json", "--", *parts(3, 10))
    region = region_of(me, "a.json")
    assert region["calls"]["value"] == 30
    assert region["page-faults"]["value"] == approx(600, abs=30)
    assert (region["page-faults.p50"]["value"], region["page-faults.p50"]["upper_bound"]) == (30, 1)


@pytest.mark.parametrize(
    "condition, status",
    [
        ("memory/touch/calls != 10", PASS),
        ("memory/touch/faults > 900", FAIL),
        ("memory/touch/faults.p50 > 100", PASS),
        ("memory/touch/minor-faults.max >= 100", FAIL),
        ("memory/touch/elapsed_s.p99 > 100", PASS),
        ("memory/touch/cs:u > 0", UNJUDGED),
        ("memory/touch/max_rss_bytes > 0", UNJUDGED),
        ("other/calls > 0", UNJUDGED),
        ("memory/touch/nonesuch > 0", MISUSE),
    ],
)
def test_conditions(me, condition, status):
    me.ptk("stat", "--fail-if", condition, "--", *parts(), status=status)


def test_a_region_is_compared_with_a_baseline_a_rival_or_its_own_file(me):
    gate = ["--fail-if", "memory/touch/faults > +5%"]
    me.ptk("stat", "-o", "base.json", "--", *parts())
    me.ptk("stat", "--baseline", "base.json", *gate, "--", *parts(pages=102))
    me.ptk("stat", "-i", "saved.json", "--baseline", "base.json", *gate)
    me.ptk("stat", "--baseline", "base.json", *gate, "--", *parts(pages=110), status=FAIL)
    me.ptk("stat", "-i", "saved.json", "--baseline", "base.json", *gate, status=FAIL)
    rival = " ".join(map(str, parts()))
    me.ptk("stat", "-r", 5, "--versus", rival, *gate, "--", *parts(pages=110), status=FAIL)


def test_what_is_missing_is_said(me):
    gate = ["--fail-if", "a/calls > 0"]
    assert "uses libptk" in me.ptk("stat", *gate, "--", "true", status=UNJUDGED).stderr
    assert "no regions" in me.ptk("stat", "--simulate", *gate, "true", status=MISUSE).stderr
    once = ["sh", "-c", 'test -e saved.json || exec "$@"', "sh", *parts()]
    assert "some runs lack the region" in me.ptk("stat", "-r", 3, "--", *once).stderr


@pytest.mark.parametrize("figure", ["calls", "elapsed_s", "elapsed_s.max", "faults"])
def test_a_region_with_calls_that_failed_is_not_judged(me, figure):
    gaps, gate = program("tests/library/gaps"), ["--fail-if", f"work/{figure} > 1000"]
    among_others = ["sh", "-c", '"$0"; "$0" starved; "$0"', gaps]
    for source in (["--", *among_others], ["--", gaps, "starved"], ["-i", "saved.json"]):
        said = me.ptk("stat", *gate, *source, status=UNJUDGED)
        assert "could not be begun: cannot count" in said.stdout + said.stderr
        assert "some runs lack" not in said.stdout + said.stderr


@pytest.mark.parametrize(
    "gap, words", [("unended", "'work' that had not ended"), ("forked", "its parent's regions")]
)
def test_calls_that_are_left_out_are_told_of_and_the_file_remembers(me, gap, words):
    gaps = program("tests/library/gaps")
    assert words in me.ptk("stat", "-q", "-o", "a.json", "--", gaps, gap).stderr
    assert words in me.ptk("stat", "--baseline", "a.json", "--", gaps).stderr
    assert words not in me.ptk("stat", "--", gaps).stderr
