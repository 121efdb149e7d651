#!/bin/sh
# Unpacks one of Debian's kernels into a folder without installing it, and prints the image's path.
# FLAVOUR is cloud by default, and may be rt, 6.12-cloud or the like.
#
# Usage: scripts/fetch-kernel.sh FOLDER [FLAVOUR]
set -eu
[ $# = 1 ] || [ $# = 2 ] || { echo "usage: scripts/fetch-kernel.sh FOLDER [FLAVOUR]" >&2 && exit 2; }
mkdir -p "$1"
cd "$1"
if [ ! -f vmlinuz ]; then
    package=$(apt-cache depends "linux-image-${2:-cloud}-amd64" | awk '/Depends: linux-image/ { print $2; exit }')
    apt-get download -qq "${package:?apt knows no such kernel; run apt-get update}" >&2
    dpkg-deb --fsys-tarfile "$package"_*.deb | tar -xO --wildcards './boot/vmlinuz-*' >vmlinuz.part
    mv vmlinuz.part vmlinuz
    rm "$package"_*.deb
fi
echo "$PWD/vmlinuz"
