"""Names from symbol tables and DWARF, judged by binutils and elfutils."""

import os
import platform
import random
import re
from pathlib import Path

import pytest
from harness import FIXTURES, build, need
from naming import Conversation, ask, by_build_id, chains, copy, names, split, symbols, tool

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 assembly")


def libc():
    path = Path(tool("gcc", "-print-file-name=libc.so.6").strip()).resolve()
    if not by_build_id("/usr/lib/debug", path).exists():
        pytest.skip("libc6-dbg is not installed")
    return path


def judge(program, path, addresses):
    """For each address, [(file's base name, line)] from the real function inwards."""
    need(program)
    text = tool(program, "-a", "-i", "-e", path, *(f"{a:#x}" for a in addresses))
    answers = []
    for line in text.splitlines():
        if line.startswith("0x"):
            answers.append([])
        else:
            file, number = re.match(r"([^:]*):(\d+)", line).groups()
            answers[-1].insert(0, (os.path.basename(file) if int(number) else "", int(number)))
    return answers


def assert_lines_agree(me, program, path, addresses):
    answers = zip(chains(me, path, addresses), judge(program, path, addresses), strict=True)
    same = inlined = 0
    for address, (chain, theirs) in zip(addresses, answers):
        ours = [(os.path.basename(file) if line else "", line) for _, file, line in chain]
        # The judges also show where GCC joined the two parts of a function that it had split.
        remaining = iter(theirs)
        assert all(place in remaining for place in ours), f"{address:#x}"
        assert ours[-1] == theirs[-1], f"{address:#x}"
        same += ours == theirs
        inlined += len(ours) > 1
    assert same >= 0.9 * len(addresses) and inlined >= 0.1 * len(addresses)


def some_addresses(functions, count):
    everything = sorted(address for function in functions for address in function)
    return random.Random(1).sample(everything, min(count, len(everything)))


@pytest.mark.parametrize(
    "compiler, flags",
    [("g++", []), ("g++", ["-gdwarf-4"]), ("clang++", [])],
)
def test_inlined_lines_agree_with_llvm(me, compiler, flags):
    """elfutils 0.188 cannot judge C++: it misses calls inside namespaces and mixes up repeats."""
    binary = build("symbols/shapes.cc", *flags, compiler=compiler)
    functions = [span for name, span in symbols(binary).items() if name.startswith("_Z")]
    assert_lines_agree(me, "llvm-addr2line", binary, some_addresses(functions, 300))


def test_libc_lines_agree_with_elfutils(me):
    table = symbols(by_build_id("/usr/lib/debug", libc()))
    wanted = ["malloc", "_int_malloc", "_int_free", "__vfprintf_internal", "getenv", "regcomp"]
    addresses = some_addresses([table[name] for name in wanted if name in table], 200)
    assert_lines_agree(me, "eu-addr2line", libc(), addresses)


@pytest.mark.parametrize("kind", ["elf", "symbols"])
def test_aliases_give_the_name_that_programs_call(me, kind):
    table = symbols(by_build_id("/usr/lib/debug", libc()))
    wanted = ["malloc", "free", "write", "read", "nanosleep", "raise", "getpid"]
    assert names(me, libc(), [table[name][0] for name in wanted], kind=kind) == wanted


def test_the_real_function_is_the_same_without_dwarf(me):
    binary = build("symbols/shapes.cc", compiler="g++")
    table = symbols(binary)
    addresses = some_addresses(table.values(), 500)
    assert names(me, binary, addresses, kind="elf") == names(me, binary, addresses)
    parts = [span[0] for name, span in table.items() if "7measure" in name]
    assert len(parts) == 2, "the fixture should have a cold part"
    assert names(me, binary, parts) == ["geometry::measure"] * 2


def test_source_files_are_absolute(me):
    tool("gcc", "-O2", "-g", "symbols/calls.c", "-o", me.dir / "calls", cwd=FIXTURES)
    [[(_, file, _)]] = chains(me, me.dir / "calls", [symbols(me.dir / "calls")["main"][0]])
    assert file == str(FIXTURES / "symbols/calls.c")


def test_stripped_code_borrows_no_name(me):
    original = build("symbols/chain.c", "-rdynamic")
    table = symbols(original)
    tool("strip", original, "-o", me.dir / "chain")
    for name, expected in [("leaf", None), ("outer", "outer"), ("_start", "_start")]:
        assert set(names(me, me.dir / "chain", table[name])) == {expected}
    result = ask(me, "elf", me.dir / "chain", table["leaf"])
    assert result.stderr.startswith("stripped, and no debug file was found\ninstall")
    assert ask(me, "elf", me.dir / "chain", table["outer"]).stderr == ""


@pytest.mark.parametrize("flag", ["-Wl,--hash-style=sysv", "-no-pie", "-fuse-ld=lld", "libc"])
def test_section_headers_are_not_needed_for_exported_functions(me, flag):
    need("llvm-objcopy", "ld.lld")
    original = libc() if flag == "libc" else build("symbols/chain.c", "-rdynamic", flag)
    # Without a build id or a link, no debug file is found.
    tool("objcopy", "-S", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", original, "with",
         cwd=me.dir)  # fmt: skip
    tool("llvm-objcopy", "--strip-sections", "with", "without", cwd=me.dir)
    exported = re.findall(r"^(\w+) (\w+) [TW] ", tool("nm", "-DS", original), re.MULTILINE)
    firsts = [int(start, 16) for start, _ in exported]
    addresses = firsts + [int(start, 16) + int(size, 16) for start, size in exported]
    found = names(me, "without", addresses)
    assert found == names(me, "with", addresses)
    assert len(firsts) >= 3 and all(found[: len(firsts)])


@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-static"]])
def test_the_entry_point_is_start_even_when_stripped(me, flags):
    original = build("symbols/chain.c", *flags)
    start = symbols(original)["_start"]
    tool("strip", original, "-o", me.dir / "chain")
    addresses = [start[0] - 1, start[0], start[-1], start[-1] + 1]
    assert names(me, me.dir / "chain", addresses) == [None, "_start", "_start", None]


@on_x86
@pytest.mark.parametrize(
    "name, stripping, changes",
    [
        ("labels.so", ["-w", "-N", "at_*", "-N", "local_*"], {}),
        ("labels.so", ["--strip-all"], {"at_bare": None}),
        ("[vdso]", ["--strip-all"], {"at_bare": None, "at_body": "__vdso_enter"}),
    ],
)
def test_symbols_without_a_size(me, name, stripping, changes):
    original = build("symbols/labels.s", "-shared", "-nostdlib")
    tool("objcopy", *stripping, original, me.dir / name)
    places = {name: span.start for name, span in symbols(original).items() if name[:3] == "at_"}
    expected = {"at_bare": "bare", "at_framed": "framed", "at_sized": "sized", **changes}
    found = dict(zip(places, names(me, name, places.values()), strict=True))
    assert found == {place: expected.get(place) for place in places}


@pytest.mark.parametrize(
    "compiler, linker, flags",
    [
        ("gcc", "bfd", []),
        ("gcc", "bfd", ["-no-pie", "-Wl,-z,now"]),
        pytest.param("gcc", "bfd", ["-fcf-protection", "-Wl,-z,ibtplt"], marks=on_x86),
        ("gcc", "gold", []),
        ("gcc", "lld", []),
        ("gcc", "mold", []),
        ("aarch64-linux-gnu-gcc", "bfd", []),
        ("aarch64-linux-gnu-gcc", "bfd", ["-no-pie", "-Wl,-z,force-bti,-z,pac-plt"]),
    ],
)
def test_plt_stubs_are_named_after_their_callee(me, compiler, linker, flags):
    need(f"ld.{linker}")
    binary = build("symbols/calls.c", f"-fuse-ld={linker}", *flags, compiler=compiler)
    listing = tool(compiler.replace("gcc", "objdump"), "--disassemble=main", binary)
    calls = re.findall(r"\s(?:call|jmp|bl|b)\s+(\w+) <(?!main)", listing)
    expected = {"puts@plt", "getenv@plt", "getpid@plt", "getppid@plt"}
    for offset in 0, 12:
        assert set(names(me, binary, [int(call, 16) + offset for call in calls])) == expected


def test_vdso_functions_have_the_kernels_names(me):
    found = set(names(me, "-", range(0, 0x3000, 4), kind="vdso"))
    assert found & {"__vdso_clock_gettime", "__kernel_clock_gettime"}
    assert "clock_gettime" not in found


def test_a_containers_debug_file_is_found_under_its_root(me):
    original = build("symbols/chain.c")
    binary = split(original, me.dir / "chain", me.dir / "root/store/chain.dbg")
    link = by_build_id(me.dir / "root/usr/lib/debug", original)
    link.parent.mkdir(parents=True)
    link.symlink_to("/store/chain.dbg")
    leaf = [symbols(original)["leaf"][0]]
    assert names(me, binary, leaf) == [None]
    assert names(me, binary, leaf, me.dir / "root") == ["leaf"]


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda path, other: copy(other, path), "is from another build"),
        (lambda path, _: os.mkfifo(path), "not a regular file"),
        (lambda path, _: path.symlink_to("/dev/zero"), "not a regular file"),
        (lambda path, other: path.write_bytes(other.read_bytes()[:999]), "not a whole ELF file"),
    ],
)
def test_a_wrong_debug_file_is_refused_with_the_cause(me, flags, spoil, cause):
    original = build("symbols/chain.c", *flags)
    binary = split(original, me.dir / "chain", me.dir / "chain.dbg", link=True)
    leaf = [symbols(original)["leaf"][0]]
    assert names(me, binary, leaf) == ["leaf"]
    (me.dir / "chain.dbg").unlink()
    spoil(me.dir / "chain.dbg", build("symbols/chain.c", "-DVARIANT=1", *flags))
    result = ask(me, "elf", binary, leaf)
    assert result.stdout == "\n" and cause in result.stderr


def split_dwarf(me):
    tool("gcc", "-O2", "-g", "-gsplit-dwarf", f"-I{FIXTURES.parent.parent}",
         FIXTURES / "symbols/chain.c", "-o", "chain", cwd=me.dir)  # fmt: skip
    return me.dir / "chain", next(me.dir.glob("*.dwo"))


def test_a_fifo_in_place_of_a_dwo_file_is_not_opened(me):
    binary, dwo = split_dwarf(me)
    dwo.unlink()
    os.mkfifo(dwo)
    assert names(me, binary, [symbols(binary)["outer"][0]], kind="elf") == ["outer"]


@pytest.mark.parametrize("victim", ["binary", "dwo"])
def test_a_file_that_is_cut_while_open_keeps_its_symbols(me, victim):
    binary, dwo = split_dwarf(me)
    table = symbols(binary)
    with Conversation(me, "elf", binary) as namer:
        assert "inner" in {name for at in table["outer"] for name in namer.functions(at)}
        os.truncate(binary if victim == "binary" else dwo, 0)
        for address in table["leaf"]:
            assert namer.functions(address) == ["leaf"]


def test_damaged_files_end_well(me):
    original = build("symbols/shapes.cc", compiler="g++")
    addresses = some_addresses(symbols(original).values(), 40)
    generator = random.Random(2)
    for round in range(30):
        image = bytearray(original.read_bytes())
        for _ in range(200):
            place = generator.randrange(len(image))
            image[place] = generator.randrange(256)
        for _ in range(round % 4 * 3):
            image[-generator.randrange(1, 2500)] = generator.randrange(256)  # section headers
        (me.dir / "damaged").write_bytes(image)
        result = ask(me, "elf", me.dir / "damaged", addresses, status=None)
        assert result.returncode == 0 or "is not an ELF file" in result.stderr, result.stderr


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_large_compressed_dwarf_is_not_held_in_memory(me, method):
    original = build("symbols/chain.c")
    strings = me.dir / "strings"
    tool("objcopy", f"--dump-section=.debug_str={strings}", original, me.dir / "unused")
    os.truncate(strings, 48 << 20)
    tool("objcopy", f"--update-section=.debug_str={strings}", original, me.dir / "padded")
    tool("objcopy", f"--compress-debug-sections={method}", me.dir / "padded", me.dir / "chain")
    outer = symbols(original)["outer"]
    for off in "1", "", "":  # without the cache, filling it, and from it
        with Conversation(me, "elf", "chain", env={"PTK_NO_CACHE": off}) as namer:
            assert ["outer", "middle", "inner"] in [namer.functions(address) for address in outer]
            status = Path(f"/proc/{namer.process.pid}/status").read_text()
            assert int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) < 40 << 10


def test_stripped_go_keeps_its_names(me):
    need("go")
    source = FIXTURES / "symbols/cold.go"
    me.run("go", "build", "-o", "cold", source, env={"CGO_ENABLED": "0"})
    tool("strip", "cold", "-o", "stripped", cwd=me.dir)
    table = symbols(me.dir / "cold")
    wanted = ["main.main", "main.cold", "runtime.main", "runtime.mallocgc"]
    for edge in 0, -1:
        addresses = [table[name][edge] for name in wanted]
        assert names(me, "cold", addresses, kind="elf") == wanted
        assert names(me, "stripped", addresses) == wanted
