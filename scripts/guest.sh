#!/bin/sh
# Boots a kernel under QEMU with no network, runs one shell command in it, and prints that command's output.
# The guest has busybox, the loader and libc, and an unpacked tarball in /latfloor. Its console is shown on a failure.
#
# GUEST_OPTIONS holds further options for QEMU.
#
# Usage: scripts/guest.sh KERNEL PARAMETERS SUITE COMMAND [--kvm]
set -eu
[ $# -ge 4 ] || { echo "usage: scripts/guest.sh KERNEL PARAMETERS SUITE COMMAND [--kvm]" >&2 && exit 2; }
kernel=$1 parameters=$2 suite=$3 command=$4

for tool in qemu-system-x86_64 busybox cpio; do
    command -v $tool >/dev/null || { echo "error: $tool is missing; .ci/run installs it" >&2 && exit 1; }
done
if ldd "$(command -v busybox)" >/dev/null 2>&1; then
    echo "error: busybox must be static; install busybox-static" >&2 && exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
root=$work/root
mkdir -p "$root/bin" "$root/dev" "$root/proc" "$root/sys" "$root/tmp" "$root/latfloor"
cp -r "$suite/bin" "$suite/run-all.sh" "$root/latfloor"
cp "$(command -v busybox)" "$root/bin"
# exec/main starts a dynamically linked program.
ldd /bin/sh | grep -o '/[^ ]*' | while read -r library; do cp --parents -L "$library" "$root"; done
printf '%s\n' "$command" >"$root/command"
cat >"$root/init" <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin:/latfloor/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts && mount -t devpts devpts /dev/pts
ip link set lo up
cd /tmp
sh /command 2>&1 >/output | cat >&2
{ cat /status; gzip </output | base64; } >/dev/ttyS1
poweroff -f
INIT
# shellcheck disable=SC2016 # The guest expands it.
sed -i '1i trap '\''echo $? >/status'\'' EXIT' "$root/command"
chmod +x "$root/init"
(cd "$root" && find . | cpio --quiet -o -H newc) >"$work/initramfs"

# An emulated counter is steady, but the kernel's watchdog takes the emulator's pauses for drift.
if [ "${5:-}" = --kvm ]; then
    set -- -accel kvm -cpu host
else
    set -- -accel tcg -cpu Skylake-Client
    parameters="tsc=reliable $parameters"
fi
# shellcheck disable=SC2086 # The options are several words.
timeout --foreground "${GUEST_TIMEOUT:-1800}" qemu-system-x86_64 "$@" ${GUEST_OPTIONS:-} -smp 2 -m 768 -nodefaults -nic none -display none \
    -no-reboot -serial "file:$work/console" -serial "file:$work/answer" -kernel "$kernel" -initrd "$work/initramfs" \
    -append "console=ttyS0 quiet panic=-1 $parameters" 2>"$work/qemu" || true

status=$(head -n 1 "$work/answer" 2>/dev/null | tr -d '\r')
if [ "$status" != 0 ]; then
    echo "error: the guest ended with status ${status:-unknown}. Its last words:" >&2
    grep -v "TCG doesn't support" "$work/qemu" >&2 || true
    tail -n 30 "$work/console" >&2 || true
fi
[ -n "$status" ] || exit 1
tail -n +2 "$work/answer" | tr -d '\r' | base64 -d | gunzip
exit "$status"
