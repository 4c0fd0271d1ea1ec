"""The disk cache gives the same names, and is not believed when it should not be. An entry that was
forged, with a right checksum, shows whether an entry is used."""

import os
import random
import resource
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from harness import build, need, program
from naming import Conversation, ask, by_build_id, chains, names, split, symbols, tool

TRAILER = struct.Struct("<384sQII")  # the key, the size, the checksum and the version
OTHER_USER = 65533
KALLSYMS = """\
ffffffff81000000 T _stext
ffffffff81000000 T startup_64
ffffffff81000100 t middle
ffffffff81000200 T _etext
ffffffff82000000 t late_init
ffffffff82000100 D jiffies
ffffffffc0100000 t first_read\t[first]
"""


def compressed(folder, method="zlib", inlined=b"middle"):
    """A program with one compressed section that is large enough for the cache."""
    original, strings = build("symbols/chain.c"), folder / "strings"
    tool("objcopy", f"--dump-section=.debug_str={strings}", original, folder / "unused")
    strings.write_bytes(strings.read_bytes().replace(b"middle", inlined) + bytes(64 << 10))
    tool("objcopy", f"--update-section=.debug_str={strings}", original, folder / "padded")
    tool("objcopy", f"--compress-debug-sections={method}", folder / "padded", folder / "chain")
    return folder / "chain"


def inlined(runner, **options):
    """The name of the function that is inlined into `outer`."""
    outer = symbols(build("symbols/chain.c"))["outer"]
    result = ask(runner, "elf", runner.dir / "chain", outer, **options)
    assert result.stderr == ""
    [name] = {line.split("\t")[3] for line in result.stdout.splitlines() if "inner" in line}
    return name


def folder_of(runner):
    return runner.cache / "ptk" / "names"


def entries(runner):
    return sorted(folder_of(runner).glob("*"))


def forge(entry, change=lambda contents: contents.replace(b"middle", b"forged")):
    data = entry.read_bytes()
    key, size, _, version = TRAILER.unpack(data[-TRAILER.size :])
    contents = change(data[:size])
    entry.write_bytes(contents + TRAILER.pack(key, size, zlib.crc32(contents), version))
    return entry


def forged_entry(runner):
    compressed(runner.dir)
    assert inlined(runner) == "middle"
    [entry] = entries(runner)
    return forge(entry)


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_an_entry_is_private_and_is_used(anyone, method):
    compressed(anyone.dir, method)
    assert [inlined(anyone), inlined(anyone)] == ["middle"] * 2
    [entry] = entries(anyone)
    assert not any(path.stat().st_mode & 0o077 for path in (entry, entry.parent))
    forge(entry)
    assert inlined(anyone) == "forged"
    assert inlined(anyone, env={"PTK_NO_CACHE": "1"}) == "middle"


def ask_libc(runner, addresses, **options):
    libc = tool("gcc", "-print-file-name=libc.so.6").strip()
    return ask(runner, "elf", libc, addresses, **options)


def libc_digest(runner, addresses):
    """The entry with the indexes of libc's units, after a run that asks about `addresses`."""
    if "malloc.c" not in ask_libc(runner, addresses).stdout:
        pytest.skip("libc has no debug file")
    [digest] = [e for e in entries(runner) if b" digest " in e.read_bytes()[-TRAILER.size :]]
    return digest


def test_libc_is_the_same_while_its_digest_grows(me):
    addresses = range(0x28000, 0x150000, 211)
    uncached = ask_libc(me, addresses, env={"PTK_NO_CACHE": "1"}).stdout
    assert not me.cache.exists()
    digest = libc_digest(me, addresses[: len(addresses) // 2])
    sizes = [digest.stat().st_size]
    for _ in range(2):
        assert ask_libc(me, addresses).stdout == uncached
        sizes.append(digest.stat().st_size)
    assert sizes[0] < sizes[1] == sizes[2]


def test_a_digest_that_passes_its_check_cannot_crash_ptk(me):
    addresses = range(0x28000, 0x150000, 997)
    digest = libc_digest(me, addresses)
    whole, right = digest.read_bytes(), ask_libc(me, addresses).stdout
    generator = random.Random(1)

    def damage(contents):
        damaged = bytearray(contents)
        for _ in range(300):
            damaged[generator.randrange(len(damaged))] = generator.randrange(256)
        return damaged

    for _ in range(5):
        digest.write_bytes(whole)
        forge(digest, damage)
        assert ask_libc(me, addresses).stdout != right


def overwrite(entry, offset, data):
    with entry.open("r+b") as file:
        file.seek(offset, os.SEEK_SET if offset >= 0 else os.SEEK_END)
        file.write(data)


def replace_by_link(entry):
    entry.symlink_to(entry.rename(entry.parent.parent / "moved"))


SPOILERS = {
    "cut": lambda entry: os.truncate(entry, entry.stat().st_size - 1),
    "empty": lambda entry: os.truncate(entry, 0),
    "flipped": lambda entry: overwrite(entry, 40000, b"\1"),
    "another key": lambda entry: overwrite(entry, 60 - TRAILER.size, b"!"),
    "another version": lambda entry: overwrite(entry, -4, struct.pack("<I", 999)),
    "writable by others": lambda entry: entry.chmod(0o620),
    "a link": replace_by_link,
    "a fifo": lambda entry: entry.unlink() or os.mkfifo(entry, 0o600),
}


@pytest.mark.parametrize("how", SPOILERS)
def test_a_spoiled_entry_is_made_again(me, how):
    entry = forged_entry(me)
    SPOILERS[how](entry)
    assert inlined(me) == "middle"
    assert entries(me) == [entry]
    forge(entry)
    assert inlined(me) == "forged"


def test_a_file_that_changed_and_kept_its_build_id_is_read_again(me):
    binary = compressed(me.dir)
    before = binary.stat()
    assert inlined(me) == "middle"
    (me.dir / "new").mkdir()
    binary.write_bytes(compressed(me.dir / "new", inlined=b"muddle").read_bytes())
    os.utime(binary, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert inlined(me) == "muddle"


def test_options_and_new_debug_files_count_at_once(me):
    debug_file = by_build_id(me.dir / "debug", compressed(me.dir))
    split(me.dir / "padded", me.dir / "chain", debug_file, "--compress-debug-sections")
    me.ptk("record", "-F", 4999, "-e", "cpu-clock", "--no-kernel", "--no-inline", "--", "./chain")

    def found(*options):
        me.ptk("symbolize", "-o", "named.ptk", *options)
        return {name for stack in me.folded("named.ptk") for name in stack} & {"outer", "middle"}

    assert found() == set()
    assert found("--debug-dir", "debug") == {"outer", "middle"}
    assert list(folder_of(me).glob(f"*{debug_file.stem}*"))
    assert found("--debug-dir", "debug", "--no-inline") == {"outer"}
    assert found() == set()


@pytest.mark.parametrize("what", ["entry", "folder", "folder above", "open folder"])
def test_what_another_user_could_write_is_not_used(root, what):
    entry = forged_entry(root)
    if what == "open folder":
        entry.parent.chmod(0o777)
    else:
        places = {"entry": entry, "folder": entry.parent, "folder above": root.cache}
        os.chown(places[what], OTHER_USER, -1)
    assert inlined(root) == "middle"


@pytest.mark.parametrize("has_cache", [False, True])
def test_root_leaves_nothing_in_a_users_home(root, has_cache):
    compressed(root.dir)
    home = root.dir / "home"
    (home / ".cache" if has_cache else home).mkdir(parents=True)
    os.chown(home, OTHER_USER, -1)
    before = list(home.rglob("*"))
    assert inlined(root, env={"HOME": str(home), "XDG_CACHE_HOME": ""}) == "middle"
    assert inlined(root, env={"XDG_CACHE_HOME": f"{home}/.cache"}) == "middle"
    assert list(home.rglob("*")) == before


def test_the_cache_is_in_the_home_by_default(me):
    compressed(me.dir)
    inlined(me, env={"XDG_CACHE_HOME": "relative"})
    assert len(list(me.dir.glob(".cache/ptk/names/*"))) == 1


def test_a_missing_or_read_only_home_does_no_harm(ordinary):
    compressed(ordinary.dir)
    (ordinary.dir / "read-only").mkdir(mode=0o555)
    before = list(ordinary.dir.rglob("*"))
    for home in "", f"{ordinary.dir}/missing", f"{ordinary.dir}/read-only", "/dev/null":
        assert inlined(ordinary, env={"HOME": home, "XDG_CACHE_HOME": ""}) == "middle"
    assert list(ordinary.dir.rglob("*")) == before


def test_a_limit_on_file_sizes_does_no_harm(me):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    compressed(me.dir)
    assert inlined(me, preexec_fn=limit) == "middle"
    assert entries(me) == []


def with_mount(runner, *mount):
    """Makes the runner's commands see one more mount."""
    need("unshare")
    if runner.run("unshare", "-m", "mount", *mount, status=None).returncode:
        pytest.skip("cannot mount")
    script = f'mount {" ".join(map(str, mount))} && exec "$@"'
    runner.prefix = ["unshare", "-m", "sh", "-c", script, "sh"]


def test_a_full_disk_does_no_harm(root):
    compressed(root.dir)
    root.cache.mkdir()
    with_mount(root, "-t", "tmpfs", "-o", "size=16k", "none", root.cache)
    assert inlined(root) == "middle"


def test_the_entries_used_longest_ago_make_room(me):
    used = forged_entry(me)
    os.utime(used, (1, 1))
    assert inlined(me) == "forged"
    others = ["a.ptkcache.unfinished", "b.ptkcache", "c.ptkcache", "d.ptkcache", "not-ours"]
    for time, name in zip([2, 3, 4, 5, 1], others):
        (used.parent / name).touch()
        os.truncate(used.parent / name, 200 << 20)
        os.utime(used.parent / name, (time, time))
    chains(me, shutil.copy(me.dir / "chain", me.dir / "copy"), [0])
    left = {entry.name for entry in entries(me)}
    assert left & {used.name, *others} == {used.name, "c.ptkcache", "d.ptkcache", "not-ours"}
    assert len(left) == 5


def test_simultaneous_runs_leave_one_whole_entry(me):
    binary = compressed(me.dir)
    namer = program("tests/symbols/name_addresses")
    runs = [me.start(namer, "elf", binary, stdin=subprocess.PIPE) for _ in range(8)]
    questions = "".join(f"{address:x}\n" for address in symbols(binary)["outer"])
    [(answers, errors)] = {run.communicate(questions, timeout=60) for run in runs}
    assert "middle" in answers and errors == ""
    [entry] = entries(me)
    forge(entry)
    assert inlined(me) == "forged"


def kernel_names(runner, listed, *addresses):
    (runner.dir / "kallsyms").write_text(listed)
    return names(runner, "kallsyms", addresses, kind="kallsyms")


def forged_kernel_entry(runner):
    assert kernel_names(runner, KALLSYMS, 0xFFFFFFFF81000110) == ["middle"]
    [entry] = entries(runner)
    return forge(entry)


def test_only_the_kernels_own_code_is_cached_and_without_addresses(me):
    assert b"\x81\xff\xff\xff\xff" not in forged_kernel_entry(me).read_bytes()
    reloaded = KALLSYMS.replace("first", "second")
    addresses = 0xFFFFFFFF81000110, 0xFFFFFFFF81000210, 0xFFFFFFFF82000010, 0xFFFFFFFFC0100010
    assert kernel_names(me, reloaded, *addresses) == ["forged", None, "late_init", "second_read"]


def test_the_cache_does_not_show_what_the_kernel_hides(me):
    forged_kernel_entry(me)
    hidden = "".join("0" * 16 + line[16:] for line in KALLSYMS.splitlines(keepends=True))
    (me.dir / "kallsyms").write_text(hidden)
    result = ask(me, "kallsyms", "kallsyms", [0xFFFFFFFF81000110, 0x110], status=1)
    assert result.stdout == "" and "hides the addresses" in result.stderr


def test_the_kernels_entry_holds_for_one_boot(root):
    forged_kernel_entry(root)
    (root.dir / "boot").write_text("another\n")
    with_mount(root, "--bind", root.dir / "boot", "/proc/sys/kernel/random/boot_id")
    assert kernel_names(root, KALLSYMS, 0xFFFFFFFF81000110) == ["middle"]


def test_an_entry_that_is_cut_while_in_use_is_given_up(me):
    entry = forged_kernel_entry(me)
    with Conversation(me, "kallsyms", "kallsyms") as namer:
        assert namer.functions(0xFFFFFFFF81000110) == ["forged"]
        os.truncate(entry, 0)
        assert namer.functions(0xFFFFFFFF81000110) == ["middle"]


def test_this_kernel_is_the_same_from_the_cache(me):
    lines = Path("/proc/kallsyms").read_text().splitlines()[::50]
    addresses = [int(line.split()[0], 16) + 1 for line in lines if "[" not in line]
    if len(set(addresses)) == 1:
        pytest.skip("the kernel hides its addresses")
    question = me, "kallsyms", "/proc/kallsyms", addresses
    uncached = ask(*question, env={"PTK_NO_CACHE": "1"}).stdout
    assert [ask(*question).stdout for _ in range(2)] == [uncached] * 2
    assert len(entries(me)) == 1
