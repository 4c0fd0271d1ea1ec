"""Compares ptk's disk figures with iostat's, and its latency histogram with fio's."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PTK = Path(os.environ.get("PTK_BIN", ROOT)) / "ptk"
SECONDS = 3
# /tmp may be in memory.
SCRATCH = "/var/tmp"


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def record(folder, *arguments):
    """The command's JSON output, and ptk's report."""
    profile = f"{folder}/profile.ptk"
    output = output_of(PTK, "record", "-q", "-o", profile, *arguments)
    return json.loads(output), json.loads(output_of(PTK, "report", "--json", profile))


def fio(folder, *options):
    common = ["--name=job", f"--filename={folder}/data", "--size=128M", "--direct=1"]
    return ["fio", *common, "--output-format=json", *options]


def show(peer, rows):
    print(f"  {'':16}{'ptk':>12}{peer:>12}{'ratio':>8}")
    for name, ours, theirs in rows:
        ratio = f"{ours / theirs:.3f}" if theirs else "-"
        print(f"  {name:16}{ours:12.2f}{theirs:12.2f}{ratio:>8}")


def compare_with_iostat(folder):
    """iostat is the recorded command, so both look at the same seconds of fio's work."""
    load = fio(folder, "--rw=randrw", "--bs=1M", "--time_based", f"--runtime={SECONDS + 2}")
    with subprocess.Popen(load, stdout=subprocess.DEVNULL):
        time.sleep(1)
        iostat, report = record(folder, "--", "iostat", "-dxky", "-o", "JSON", str(SECONDS), "1")
    context = report["context"]
    ours, seconds = context["disks"][0], context["to_s"]
    disks = iostat["sysstat"]["hosts"][0]["statistics"][0]["disk"]
    (theirs,) = (disk for disk in disks if disk["disk_device"] == ours["name"])
    print(f"{ours['name']} under fio's random 1 MiB reads and writes, {SECONDS} s")
    rows = [
        ("reads/s", ours["reads"] / seconds, theirs["r/s"]),
        ("writes/s", ours["writes"] / seconds, theirs["w/s"]),
        ("read KiB/s", ours["read_bytes"] / 1024 / seconds, theirs["rkB/s"]),
        ("written KiB/s", ours["written_bytes"] / 1024 / seconds, theirs["wkB/s"]),
        ("read wait, ms", ours["read_wait_s"] * 1e3, theirs["r_await"]),
        ("write wait, ms", ours["write_wait_s"] * 1e3, theirs["w_await"]),
        ("busy, %", ours["utilisation"] * 100, theirs["util"]),
    ]
    show("iostat", rows)


def compare_with_fio(folder):
    load = fio(folder, "--rw=randread", "--bs=64k", "--time_based", f"--runtime={SECONDS}")
    result, report = record(folder, "--io", "--no-waits", "--", *load)
    theirs, latency = result["jobs"][0]["read"], report["io_latency"]
    ours = max(latency["disks"], key=lambda disk: disk["requests"])
    percentiles = theirs["clat_ns"]["percentile"]
    print(f"{ours['name']} under fio's random 64 KiB reads (fio also times the system call)")
    rows = [
        ("requests", ours["requests"], theirs["total_ios"]),
        ("p50, us", ours["p50_s"] * 1e6, percentiles["50.000000"] / 1e3),
        ("p99, us", ours["p99_s"] * 1e6, percentiles["99.000000"] / 1e3),
    ]
    show("fio", rows)
    print(f"  {latency['lost']} records lost, {ours['unmatched']} requests unmatched")


def main():
    if not shutil.which("fio") or not shutil.which("iostat"):
        print("disk: skipped, because fio or iostat (sysstat) is not installed")
        return
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        output_of(*fio(folder, "--rw=write", "--bs=1M"))
        compare_with_iostat(folder)
        if os.geteuid() == 0:
            compare_with_fio(folder)
        else:
            print("disk latency: skipped, because --io needs root")


if __name__ == "__main__":
    main()
