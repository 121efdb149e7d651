#!/bin/sh
# Unpacks Debian's cloud kernel into a folder without installing it, and prints the image's path.
#
# Usage: scripts/fetch-kernel.sh FOLDER
set -eu
[ $# = 1 ] || { echo "usage: scripts/fetch-kernel.sh FOLDER" >&2 && exit 2; }
mkdir -p "$1"
cd "$1"
if [ ! -f vmlinuz ]; then
    package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2; exit }')
    apt-get download -qq "${package:?apt knows no cloud kernel; run apt-get update}" >&2
    dpkg-deb --fsys-tarfile "$package"_*.deb | tar -xO --wildcards './boot/vmlinuz-*' >vmlinuz.part
    mv vmlinuz.part vmlinuz
    rm "$package"_*.deb
fi
echo "$PWD/vmlinuz"
