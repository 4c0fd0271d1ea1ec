"""The share of whole stacks on the distribution's own programs, beside perf's."""

import os
import random
import shutil
from pathlib import Path

from bench_record import perf_health, perf_pipeline, ptk_health
from harness import ROOT
from measure import Command, ptk_record, run, scratch_folder

QUERY = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 900000)
    select i, hex(randomblob(8)) as word from n;
create index by_word on t(word);
select count(distinct substr(word, 1, 5)) from t;
"""


def workloads(folder: Path) -> dict[str, Command]:
    words = [f"word{number}" for number in range(5000)]
    choose = random.Random(1).choices
    (folder / "text").write_text(" ".join(choose(words, k=400_000)))
    for number in range(400):
        (folder / f"{number}.list").write_text("\n".join(choose(words, k=8000)))
    git = "git -c user.name=bench -c user.email=bench@example.com"
    commit = f"rm -rf .git; git init -q; git add *.list; {git} commit -qm one; git gc -q"
    objects = folder / "build"
    build = f"rm -rf build; make -s -j2 -C {ROOT} BUILD={objects} BIN={objects} CFLAGS=-O0"
    return {
        "sqlite3": ["sqlite3", ":memory:", QUERY],
        "xz": ["xz", "-kf", "text"],
        "openssl": ["openssl", "speed", "-seconds", 1, "-bytes", 8192, "sha256", "aes-128-cbc"],
        "git": ["sh", "-c", commit],
        "make": ["sh", "-c", f"{build} {objects}/ptk"],
    }


def main() -> None:
    os.environ.pop("MAKEFLAGS", None)
    with scratch_folder() as folder:
        for name, command in workloads(folder).items():
            if not shutil.which(name):
                print(f"{name} is not on PATH, and is left out")
                continue
            run(ptk_record()(command), folder)
            line = f"{name:8} ptk: {ptk_health('profile.ptk', folder)}"
            if shutil.which("perf"):
                run(perf_pipeline(command), folder)
                line += f"    perf: {perf_health(folder)}"
            print(line, flush=True)
