#!/bin/sh
# Runs a command where aarch64 programs can exec each other through qemu-user. The handler is registered in a user
# namespace of its own (Linux 6.7), so the machine's own handlers are untouched.
set -eu
if [ -z "${EMULATOR:-}" ]; then
    EMULATOR=$(mktemp)
    export EMULATOR
    trap 'rm -f "$EMULATOR"' EXIT
    # The children get no environment, so the path of their loader goes in here.
    printf '#!/bin/sh\nexec %s -L /usr/aarch64-linux-gnu "$@"\n' "$(command -v qemu-aarch64)" >"$EMULATOR"
    chmod +x "$EMULATOR"
    unshare -rm "$0" "$@"
    exit
fi
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
# An ELF file's machine is at offset 18.
printf '%s' ":aarch64:M:18:\\xb7\\x00::$EMULATOR:" >/proc/sys/fs/binfmt_misc/register
exec "$@"
