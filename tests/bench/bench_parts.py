"""A hundred parts of --every add up to the CPU time that the target measures for itself."""

from bench_servers import AS_USER
from harness import build, program
from measure import ptk_report, run, scratch_folder


def main() -> None:
    for user, prefix in ({"root": [], "ordinary": AS_USER} if AS_USER else {"user": []}).items():
        with scratch_folder() as folder:
            record = [*prefix, program("ptk"), "record", "-q", "--every", "50ms", "-o", "%n.ptk"]
            used = float(run([*record, build("record/steady.c"), "spin", 5000], folder))
            reports = [ptk_report(path.name, folder) for path in folder.glob("*.ptk")]
        sums = {
            "reported": sum(each["time"]["user_s"] + each["time"]["system_s"] for each in reports)
        }
        if reports[0]["unit"] == "us":
            sums["samples"] = sum(each["total"] for each in reports) / 1e6
        errors = {name: total / used - 1 for name, total in sums.items()}
        print(
            f"{user}: {len(reports)} parts against {used:.3f} s of CPU time:",
            ", ".join(f"{name} {error:+.2%}" for name, error in errors.items()),
            "(goal 1%: met)" if max(map(abs, errors.values())) <= 0.01 else "(goal 1%: MISSED)",
        )
