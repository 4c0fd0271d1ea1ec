"""A snapshot's marked stall on the page and in the flame graph."""

from harness import build
from viewing import export


def test_a_marked_stall_is_named_and_can_be_selected(me, tab):
    options = ["--keep", "10s", "--trigger", "lock > 200ms"]
    me.ptk("record", *options, "--", build("record/stall.c"), 300, 500, 0, 1, 0)
    marks = me.report()["slice"]["stalls"]
    tab.open(export(me, "page.html"))
    [line] = tab.texts("#verdict .stall span")
    assert line.startswith("Stall: lock > 200ms: ") and "in client" in line
    tab.find("#verdict .stall button").click()
    fragment = dict(pair.split("=") for pair in tab.run("return location.hash")[1:].split("&"))
    start, end = map(float, fragment["time"].split(","))
    assert fragment["view"] == "wall"
    assert abs(start - min(mark["start_s"] for mark in marks)) < 1e-5
    assert abs(end - max(mark["start_s"] + mark["duration_s"] for mark in marks)) < 1e-5
    assert "a stall from" in export(me, "graph.svg").read_text()
