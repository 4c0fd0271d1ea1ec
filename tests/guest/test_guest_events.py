"""Event names, refusals and the doctor on a machine that has a PMU."""

import pytest

guest = pytest.mark.guest


def by_name(rows):
    return {row["name"]: row for row in rows}


LIST = guest(
    """
    for kind in hardware pmu vendor; do ptk list --json $kind >$kind.json; done
    ordinary ptk list --json cycles >ordinary.json
    ptk list --encode INST_RETIRED:u,inst_retired >codes
    """
)


@LIST
def test_list_tells_which_events_the_cpu_has(ran):
    events = by_name(ran.json("hardware.json")["events"])
    assert events["cycles"]["scope"] == events["instructions"]["scope"] == "user+kernel"
    assert not events["ref-cycles"]["usable"]
    assert events["ref-cycles"]["reason"] == "this CPU does not have that event"
    assert by_name(ran.json("ordinary.json")["events"])["cycles"]["scope"] == "user"


@LIST
def test_list_has_the_names_of_sysfs_and_libpfm4(ran):
    (alias,) = [e for e in ran.json("pmu.json")["events"] if e["name"].endswith("/inst_retired/")]
    assert alias["usable"]
    vendor = by_name(ran.json("vendor.json")["events"])["INST_RETIRED"]
    assert vendor["usable"] and "nstruction" in vendor["description"]
    by_libpfm4, by_sysfs = ran.text("codes").splitlines()
    assert by_libpfm4.startswith("INST_RETIRED:u code=r8 type=4 config=0x8 exclude_kernel=1")
    assert "/config=0x8/" in by_sysfs


@guest(
    """
    mv /lib/libpfm.so.4 /tmp
    ptk list --encode cycles || touch failed
    ptk list --encode INST_RETIRED 2>refused || true
    mv /tmp/libpfm.so.4 /lib
    test ! -e failed
    """
)
def test_only_vendor_names_need_libpfm4(ran):
    assert "libpfm.so.4, which cannot be loaded" in ran.text("refused")


DOCTOR = guest(
    """
    ptk doctor --json >root.json
    ordinary ptk doctor --json >2.json
    for level in 0 3; do
        sysctl -w kernel.perf_event_paranoid=$level
        ordinary ptk doctor --json >$level.json
    done
    """
)


def working(report):
    return {check["name"] for check in report["checks"] if check["status"] == "yes"}


@DOCTOR
def test_doctor_follows_the_paranoid_level(ran):
    anyone = {"sampling", "counters", "switch_records", "locked_memory", "ptrace"}
    at_zero = anyone | {"kernel_stacks", "kernel_symbols", "system_wide"}
    assert working(ran.json("3.json")) == {"ptrace"}
    assert working(ran.json("2.json")) == anyone
    assert working(ran.json("0.json")) == at_zero
    assert working(ran.json("root.json")) == at_zero | {"tracepoints"}
    for check in ran.json("3.json")["checks"]:
        assert check["status"] == "yes" or (check["reason"] and check["remedy"]), check


@guest(
    """
    for scope in 2 1 0; do
        sysctl -w kernel.yama.ptrace_scope=$scope
        ordinary ptk doctor --json >$scope.json
    done
    """
)
def test_doctor_follows_yama(ran):
    checks = [by_name(ran.json(f"{scope}.json")["checks"])["ptrace"] for scope in range(3)]
    assert [check["status"] for check in checks] == ["yes", "limited", "no"]
    assert "ptrace_scope is 1" in checks[1]["remedy"] and "ptrace_scope is 2" in checks[2]["remedy"]


@DOCTOR
def test_machine_facts(ran):
    machine = ran.json("3.json")["machine"]
    assert machine["architecture"] == "aarch64"
    assert machine["cpu_model"] == "Arm implementer 0x41 part 0xd07"
    assert (machine["cpus"], machine["cores"], machine["paranoid"]) == (1, 1, 3)
    assert machine["kernel_command_line"] == "mitigations=off"
    assert machine["hypervisor"] is not None


@guest(
    """
    sysctl -w kernel.perf_event_paranoid=3
    fails 125 ordinary ptk record -- touch started 2>record
    ordinary ptk stat -e instructions -- true 2>stat || true
    test ! -e started
    ptk stat -e instructions --json -o root.json -- true
    """
)
def test_paranoid_level_3_is_named_with_its_remedy(ran):
    for command in ("record", "stat"):
        assert "kernel.perf_event_paranoid is 3" in ran.text(command)
        assert "sysctl kernel.perf_event_paranoid=2" in ran.text(command)
    assert ran.json("root.json")["events"][0]["status"] == "counted"


@guest(
    """
    mount -t tracefs nodev /sys/kernel/tracing
    fails 1 ordinary ptk list --encode sched:sched_switch 2>closed
    mount -o remount,mode=750,gid=65534 /sys/kernel/tracing
    ordinary ptk list --encode sched:sched_switch >opened
    ordinary ptk stat -e syscalls:sys_enter_write,sched:sched_switch --json -o stat.json -- \
        dd if=/dev/zero of=/dev/null count=50 status=none
    cp /sys/kernel/tracing/events/sched/sched_switch/id .
    mount -o remount,mode=700,gid=0 /sys/kernel/tracing
    umount /sys/kernel/tracing
    """
)
def test_the_remedy_for_a_closed_tracefs_works(ran):
    assert "mount -o remount,mode=750,gid=GROUP /sys/kernel/tracing" in ran.text("closed")
    assert f"config={int(ran.text('id')):#x}" in ran.text("opened")
    assert [event["value"] for event in ran.json("stat.json")["events"]] == [50, None]
