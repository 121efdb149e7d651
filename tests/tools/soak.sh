#!/bin/sh
# Runs --quick again and again beside busy loops, as an unprivileged user. Fails on a failed case or a stray process.
#
# Usage: tests/tools/soak.sh UNPACKED_TARBALL [RUNS]      As root, to switch to an unused user id.
set -eu
runs=${2:-50} user=54321 loops=''
work=$(mktemp -d)
# shellcheck disable=SC2086 # One id to a word.
trap 'kill $loops; rm -rf "$work"' EXIT
cp -r "$1/bin" "$1/run-all.sh" "$work"
chown -R $user "$work"
cd "$work"
for _ in $(seq "$(nproc)"); do
    timeout $((runs * 120)) sh -c 'while :; do :; done' &
    loops="$loops $!"
done
for run in $(seq "$runs"); do
    if ! timeout 120 setpriv --reuid $user --regid $user --clear-groups ./run-all.sh --quick --out run.json >output 2>&1; then
        cat output && echo "run $run failed" && exit 1
    fi
    if pgrep -a -u $user; then echo "run $run left a process" && exit 1; fi
    echo "run $run is clean"
done
