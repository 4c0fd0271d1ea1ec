"""What the flight recorder costs on a busy PostgreSQL whose backends come and go.

It runs for PTK_FLIGHT_MINUTES (20). The goals are under 0.5% of a core and 100 MB, with no growth
after the fifth minute. Root and an ordinary user record the same server at the same time, and so
does a recorder that leaves out the waits.
"""

import contextlib
import os
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path

from bench_servers import AS_USER, postgresql, running, started
from harness import program, wait_until
from measure import Command, ptk_report, scratch_folder

MINUTES = float(os.environ.get("PTK_FLIGHT_MINUTES", 20))
READINGS = 20
OPTIONS = ["--keep", "60s", "-F", 99]
TRIGGER = ["--trigger", "lock > 10s"]


@dataclass
class Recorder:
    name: str
    pid: int
    resident: list[float] = field(default_factory=list)  # MB, at each reading
    cpu: list[float] = field(default_factory=list)  # seconds so far

    def read(self) -> None:
        self.resident.append(megabytes(self.pid, "VmRSS"))
        self.cpu.append(time.clock_gettime(~self.pid << 3 | 2))  # the process's CPU clock


def megabytes(pid: int, key: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"{key}:")[1].split()[0]) * 1024 / 1e6


def count_switches() -> int:
    return int(Path("/proc/stat").read_text().split("ctxt")[1].split()[0])


def loads(load: Command) -> list[Command]:
    """Four clients that stay, and twenty new backends a second."""
    pgbench, *arguments = (word for word in load if word != "-c8")
    return [
        [pgbench, "-c4", "-R1000", *arguments],
        [pgbench, "-c2", "-C", "-S", "-R20", *arguments],
    ]


def judge(recorder: Recorder, seconds: float, folder: Path) -> None:
    peak = megabytes(recorder.pid, "VmHWM")
    os.kill(recorder.pid, signal.SIGUSR1)
    wait_until((folder / f"{recorder.name}-1.ptk").exists)
    report = ptk_report(f"{recorder.name}-1.ptk", folder)
    times, share = report["time"], recorder.cpu[-1] / seconds
    settled = READINGS // 4 - 1
    late_share = (recorder.cpu[-1] - recorder.cpu[settled]) / (seconds * 3 / 4)
    growth = recorder.resident[-1] - recorder.resident[settled]
    missed = {"CPU": share >= 0.005, "memory": peak >= 100, "growth": growth >= 1}
    print(
        f"  {recorder.name}: {share:.2%} of a core ({late_share:.2%} after the first quarter),",
        f"at most {peak:.0f} MB, {growth:+.1f} MB after the first quarter",
        f"(MISSED: {', '.join(filter(missed.get, missed))})" if any(missed.values()) else "(met)",
        f"\n    MB over time: {' '.join(f'{mb:.1f}' for mb in recorder.resident)}",
        f"\n    a snapshot: {times['elapsed_s']:.1f} s,",
        f"{(times['user_s'] + times['system_s']) / times['elapsed_s']:.2f} CPUs busy,",
        f"{report['samples']} samples, {report['health']['lost']} lost",
        flush=True,
    )


def main() -> None:
    record = [program("ptk"), "record", *OPTIONS]
    commands = {"ordinary": [*AS_USER, *record, *TRIGGER]} if AS_USER else {}
    commands["root" if AS_USER else "this-user"] = [*record, *TRIGGER]
    commands["no-waits"] = [*record, "--no-waits"]
    with scratch_folder() as folder, contextlib.ExitStack() as stack:
        server = postgresql(folder)
        if not server:
            print("skipped: install postgresql")
            return
        pid = stack.enter_context(running(server, [], folder))
        for load in loads(server.load(int(MINUTES * 60) + 60)):
            stack.enter_context(started(load, folder))
        recorders = []
        for name, command in commands.items():
            attach = [*command, "-o", f"{name}-%n.ptk", "--tree", "-p", pid]
            recorders.append(Recorder(name, stack.enter_context(started(attach, folder)).pid))
        began, switches = time.monotonic(), count_switches()
        for _ in range(READINGS):
            time.sleep(MINUTES * 60 / READINGS)
            for recorder in recorders:
                recorder.read()
        seconds = time.monotonic() - began
        rate = (count_switches() - switches) / seconds
        print(f"ptk record {' '.join(map(str, OPTIONS))} on PostgreSQL for {MINUTES:g} minutes")
        print(f"  the machine made {rate:,.0f} switches a second")
        for recorder in recorders:
            judge(recorder, seconds, folder)
