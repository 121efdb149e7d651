#!/bin/sh
# Builds what is missing, runs every probe and its C reference on pinned CPUs, and saves a record and a page in
# results/. Arguments go to `latfloor run`; try --quick or --help.
set -eu

case $0 in
*/*) here=${0%/*} ;;
*) here=. ;;
esac

# From a read-only copy, the record goes to results/ in the current folder.
if [ -w "$here/results" ] || { [ ! -e "$here/results" ] && [ -w "$here" ]; }; then
    set -- --results "$here/results" "$@"
fi

# An unpacked tarball has everything built.
if [ ! -f "$here/Cargo.toml" ]; then
    exec "$here/bin/latfloor" run --page "$@"
fi

if ! command -v cargo >/dev/null; then
    echo "error: building needs Rust (cargo); install it, or use the static tarball" >&2
    exit 1
fi
target=${CARGO_TARGET_DIR:-$here/target}
case $target in
/*) ;;
*) target=$PWD/$target ;;
esac
quiet=
[ ! -x "$target/release/latfloor" ] || quiet=yes
(cd "$here" && cargo build ${quiet:+--quiet} --release --locked --target-dir "$target") >&2 || exit 1

if make -s -j2 -C "$here/c-reference" >&2; then
    set -- --references "$here/c-reference/bin" "$@"
else
    echo "warning: the C references did not build; they need make and a C compiler" >&2
fi
exec "$target/release/latfloor" run --page "$@"
