#!/bin/sh
# Usage: fetch.sh FOLDER PACKAGE...
# Leaves Debian's arm64 kernel in FOLDER/kernel, and the arm64 packages, with what they depend on,
# unpacked in FOLDER/sysroot. apt reads this machine's sources but keeps its state in FOLDER, so
# it needs no privilege and the machine gains no foreign architecture.
set -eu
mkdir -p "$1"
cd "$1"
shift
rm -rf sysroot apt
mkdir -p sysroot apt/lists/partial apt/archives/partial
: >apt/status

# The machine's hooks, such as a container image's, would tidy up the machine's own cache.
cat >apt/config <<END
APT::Architecture "arm64";
#clear APT::Architectures;
APT::Architectures "arm64";
#clear APT::Update;
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Acquire::Retries "3";
Dir::State "$PWD/apt";
Dir::State::status "$PWD/apt/status";
Dir::Cache "$PWD/apt";
Dir::Cache::pkgcache "pkgcache.bin";
END
config=$PWD/apt/config

apt-get -c "$config" -qq update
apt-get -c "$config" -qq install --download-only --no-install-recommends "$@"
for package in apt/archives/*.deb; do
    dpkg-deb -x "$package" sysroot
done

# The linker would follow an absolute link out of the folder.
find sysroot -type l -lname '/*' | while read -r link; do
    ln -sfnr "sysroot$(readlink "$link")" "$link"
done

image=$(apt-cache -c "$config" depends linux-image-cloud-arm64 | sed -n 's/^ *Depends: //p')
(cd apt && apt-get -c "$config" -qq download "$image")
dpkg-deb --fsys-tarfile apt/linux-image-*.deb | tar -xO --wildcards './boot/vmlinuz-*' >kernel
rm -rf apt
