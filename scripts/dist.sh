#!/bin/sh
# Makes dist/latfloor-VERSION-ARCH.tar.xz, and the same as .tar.gz for machines without xz: static
# probes and references, run-all.sh, man pages and completions.
# Where there is dpkg-deb, it also makes dist/latfloor_VERSION_ARCH.deb. Prints the folder that it packed.
#
# Usage: scripts/dist.sh [x86_64|aarch64]
# Another architecture needs Rust's standard library for it, and ARCH-linux-gnu-gcc. NATIVE_LATFLOOR may then name a
# latfloor that runs here, which saves building one for the manuals.
set -eu
cd "$(dirname "$0")/.."

arch=${1:-$(uname -m)}
case $arch in
x86_64 | aarch64) ;;
*) echo "usage: scripts/dist.sh [x86_64|aarch64]" >&2 && exit 2 ;;
esac
triple=$arch-unknown-linux-gnu
build=${CARGO_TARGET_DIR:-$PWD/target}
prefix=
[ "$arch" = "$(uname -m)" ] || prefix=$arch-linux-gnu-
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
name=latfloor-$version-$arch
folder=$PWD/dist/$name

# glibc and not musl, so that printf and swapcontext stay the ones that programs use.
RUSTFLAGS="-Ctarget-feature=+crt-static" cargo build --release --locked --target "$triple" \
    --config "target.$triple.linker='${prefix}gcc'" >&2
# A static program can't load the user's library, so this one probe is dynamic.
RUSTFLAGS='' cargo build --release --locked --target "$triple" --target-dir "$build/dynamic" --bin lat-call \
    --config "target.$triple.linker='${prefix}gcc'" >&2
make -s -j2 -C c-reference BIN="$build/$triple/references" CC="${prefix}gcc" CXX="${prefix}g++" LDFLAGS="-static -s" >&2

rm -rf "$folder"
mkdir -p "$folder/bin"
find "$build/$triple/release" "$build/$triple/references" -maxdepth 1 -type f -perm -u+x -exec cp {} "$folder/bin" \;
cp "$build/dynamic/$triple/release/lat-call" "$folder/bin"
cp -r run-all.sh README.md CHANGELOG.md LICENSE docs examples limits packaging "$folder"
if [ -z "$prefix" ]; then
    "$folder/bin/latfloor" manuals "$folder/share"
else
    # The manuals come from running the probes, which takes a native build.
    [ -n "${NATIVE_LATFLOOR:-}" ] || cargo build --locked >&2
    "${NATIVE_LATFLOOR:-$build/debug/latfloor}" manuals "$folder/share"
fi
# The probes share most of their bytes, which xz's window is long enough to find, and gzip's is not.
for suffix in xz gz; do
    tar -C dist --owner=0 --group=0 --numeric-owner --sort=name -caf "$folder.tar.$suffix" "$name"
    echo "Made $folder.tar.$suffix" >&2
done
if command -v dpkg-deb >/dev/null; then
    scripts/deb.sh "$folder" "$version" "$arch"
fi
echo "$folder"
