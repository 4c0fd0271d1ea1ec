"""make install, uninstall, dist and deb, and the check for missing packages."""

import os
import re
import subprocess
import tarfile

import pytest
from harness import ROOT, SANITIZED, need, program
from installing import COMMANDS, files_below, make, output

VERSION = re.search(r"^VERSION := (.*)", (ROOT / "GNUmakefile").read_text(), re.M)[1]
PAGES = ["ptk.1", "tdb.1", *(f"ptk-{command}.1" for command in COMMANDS)]


@pytest.mark.parametrize("name", ["ptk", "tdb"])
def test_version(me, name):
    assert me.run(program(name), "--version").stdout == f"{name} {VERSION}\n"


def test_version_on_a_full_disk_fails(me):
    with open("/dev/full", "w") as full:
        assert "No space left" in me.ptk("--version", stdout=full, status=1).stderr


def test_install_keeps_to_destdir_and_uninstall_takes_only_its_own(workdir):
    stage = workdir / "a stage"
    where = ["PREFIX=/usr", f"DESTDIR={stage}"]
    make("install", *where, umask=0o077)
    documents = files_below(stage / "usr/share/doc/ptk")
    folders = ("docs", "samples/continuous")
    below = {f"{folder}/{name}" for folder in folders for name in files_below(ROOT / folder)}
    assert documents == {"README.md", "LICENSE", *below}
    assert {name for name in files_below(stage) if "/doc/ptk/" not in name} == {
        *("usr/bin/ptk", "usr/bin/tdb", "usr/include/ptk.h", "usr/lib/pkgconfig/ptk.pc"),
        *("usr/lib/libptk.a", "usr/lib/libptk.so", "usr/lib/libptk.so.0"),
        *("usr/share/bash-completion/completions/ptk", "usr/share/zsh/site-functions/_ptk"),
        *(f"usr/share/man/man1/{page}" for page in PAGES),
    }
    assert {path.stat().st_mode & 0o777 for path in stage.rglob("*")} == {0o644, 0o755}
    settings = (stage / "usr/lib/pkgconfig/ptk.pc").read_text()
    assert str(workdir) not in settings and "rpath" not in settings

    others = {"usr/share/man/man1/ptk-of-another.1", "usr/share/doc/ptk/notes"}
    for name in others:
        (stage / name).touch()
    for _ in range(2):
        make("uninstall", *where)
        assert files_below(stage) == others


def test_the_tarball_is_whole_and_makes_itself_again_without_git(workdir):
    make("dist", f"DISTDIR={workdir}")
    tarball = workdir / f"ptk-{VERSION}.tar.gz"
    output("tar", "-xf", tarball, "-C", workdir)
    tree = workdir / f"ptk-{VERSION}"
    with tarfile.open(tarball) as archive:
        assert {(member.uid, member.name.split("/")[0]) for member in archive} == {(0, tree.name)}
    files = files_below(tree)
    assert not [name for name in files if re.search(r"^build/|^\.git/|\.pyc$", name)]
    if (ROOT / ".git").exists():
        assert set(output("git", "-C", ROOT, "ls-files", "-z").split("\0")[:-1]) <= files
    assert "-o ptk " in make("-n", "./ptk", folder=tree)
    make("dist", folder=tree)
    assert (tree / "build" / tarball.name).read_bytes() == tarball.read_bytes()


@pytest.mark.skipif(SANITIZED, reason="a package is not made from a sanitized build")
def test_the_deb_names_its_libraries_and_its_programs_work(me):
    need("dpkg-deb", "dpkg-shlibdeps")
    make("deb", f"DISTDIR={me.dir}")
    (package,) = me.dir.iterdir()
    assert package.name == f"ptk_{VERSION}_{output('dpkg', '--print-architecture').strip()}.deb"
    depends = output("dpkg-deb", "-f", package, "Depends")
    for library in "libc6", "libdw1", "libjansson4", "libunwind8", "liblmdb0", "libssl3":
        assert library in depends
    # Each library that the program names, linked or loaded on demand, has its package.
    related = output("dpkg-deb", "-f", package, "Depends", "Recommends", "Suggests")
    named = set(re.findall(rb"\0(lib[a-z]+)\.so\.(\d+)\0", program("ptk").read_bytes()))
    assert (b"libpfm", b"4") in named and "libpfm4" not in depends
    for name, version in named - {(b"libm", b"6"), (b"libz", b"1")}:
        assert (name + version).decode() in related
    rows = output("dpkg-deb", "-c", package).splitlines()
    assert {row.split()[1] for row in rows} == {"root/root"}

    tree = me.dir / "tree"
    output("dpkg-deb", "-R", package, tree)
    output("md5sum", "-c", "DEBIAN/md5sums", cwd=tree)
    assert files_below(tree / "usr/share/man/man1") == {f"{page}.gz" for page in PAGES}
    assert (tree / "usr/share/zsh/vendor-completions/_ptk").exists()
    path = {"PATH": f"{tree}/usr/bin:{os.environ['PATH']}"}
    me.run("tdb", "init", "-c", "20", env=path)
    me.run("ptk", "record", "-F", "10000", "--", "tdb", "check", env=path)
    assert "tdb" in (me.dir / "profile.svg").read_text()


def test_the_build_prints_a_short_line_for_a_file(workdir):
    def printed(*arguments):
        command = ["make", "-B", f"BUILD={workdir}", workdir / "src/base/vec.o", *arguments]
        return output(*command, cwd=ROOT, env={"PATH": os.environ["PATH"]})

    assert printed() == "  CC      src/base/vec.c\n"
    assert printed("-s") == ""
    assert re.fullmatch(r"cc -std=gnu11 .* src/base/vec\.c\n", printed("V=1"))


@pytest.mark.parametrize("compiler", ["gcc", "absent-compiler"])
def test_make_names_what_is_missing(workdir, compiler):
    def run(*command, **options):
        return subprocess.run(command, capture_output=True, text=True, **options)

    libraries = "LIBRARIES=zlib.h:zlib1g-dev:zlib-devel absent.h:libabsent-dev:absent-devel"
    stamp = workdir / "packages.ok"
    result = make(f"BUILD={workdir}", f"CC={compiler}", libraries, stamp, run=run)
    first = "" if compiler == "gcc" else " gcc"
    assert result.returncode == 2 and not files_below(workdir)
    assert f"apt-get install{first} libabsent-dev\n" in result.stderr
    assert f"dnf install{first} absent-devel\n" in result.stderr
