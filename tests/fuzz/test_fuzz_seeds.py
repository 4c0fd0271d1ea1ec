"""Replays the fuzzers' seeds, among them every input that once found a fault."""

import pytest
from harness import BUILD, ROOT

SEEDS = ROOT / "tests" / "fuzz" / "seeds"

# What some seed must bring out, or else the seeds no longer get past their parser's door.
REACHED = {
    "chunks": "app;main 1000\n",
    "code": "rule of kind 1\n",
    "cpuprofile": "main;work 550\n",
    "dwarf": "inner\n",
    "events": "sched:sched_switch\n",
    "expression": "1008\n",
    "folded": "app;main;work 30\n",
    "gate": "<testsuite",
    "jit": "moved\n",
    "perf_data": "sched:sched_switch: ret=5",
    "perf_text": "app;main;work 1000000\n",
    "pprof": "main;work;step 3000\n",
    "profile": "app;main;work;step_[i] 9000\n",
    "python": "work app.py 12\n",
    "ring": "sample at 401000\n",
    "speedscope": "main;work;step 30000000\n",
    "trust": "/opt/a b\n",
}


@pytest.mark.parametrize("target", sorted(path.name for path in SEEDS.iterdir()))
def test_seeds(me, target):
    seeds = sorted((SEEDS / target).iterdir())
    result = me.run(BUILD / "tests" / "fuzz" / "replay", target, *seeds, cwd=ROOT)
    assert REACHED[target] in result.stdout


def test_a_time_past_64_bits_of_nanoseconds_does_not_wrap(me):
    seed = SEEDS / "profile" / "extremes"
    result = me.run(BUILD / "tests" / "fuzz" / "replay", "profile", seed, cwd=ROOT)
    assert "4611686018427 s in all" in result.stdout
    assert f" {1000 << 62} cpu-clock" in result.stdout
