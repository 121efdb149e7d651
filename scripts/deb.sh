#!/bin/sh
# Makes a Debian package beside a folder that scripts/dist.sh has packed. It enables no service.
#
# Usage: scripts/deb.sh FOLDER VERSION x86_64|aarch64
set -eu
[ $# = 3 ] || { echo "usage: scripts/deb.sh FOLDER VERSION x86_64|aarch64" >&2 && exit 2; }
folder=$1 version=$2 arch=amd64
[ "$3" = x86_64 ] || arch=arm64

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
umask 022
chmod 755 "$root"
cd "$root"
mkdir -p DEBIAN etc/logrotate.d lib/systemd/system usr/bin usr/lib usr/share/doc/latfloor usr/share/latfloor

# The tool finds its probes and references beside its own file.
cp -r "$folder/bin" usr/lib/latfloor
for program in usr/lib/latfloor/lat*; do
    ln -s "../${program#usr/}" usr/bin
done
cp -r "$folder/share/man" usr/share
cp -r "$folder/README.md" "$folder/CHANGELOG.md" "$folder/docs" usr/share/doc/latfloor
cp "$folder/LICENSE" usr/share/doc/latfloor/copyright
cp -r "$folder/examples" "$folder/limits" usr/share/latfloor
cp "$folder"/packaging/*.service "$folder"/packaging/*.timer lib/systemd/system
cp "$folder/packaging/latfloor.logrotate" etc/logrotate.d/latfloor

echo /etc/logrotate.d/latfloor >DEBIAN/conffiles
cat >DEBIAN/control <<CONTROL
Package: latfloor
Version: $version
Architecture: $arch
Maintainer: The latfloor project
Section: admin
Priority: optional
Installed-Size: $(du -sk usr | cut -f1)
Description: measure the latency floor of a Linux machine, and name its stalls
 It comes with a service that watches for stalls and a timer for a nightly run.
 Neither is enabled.
CONTROL
cat >DEBIAN/prerm <<'SCRIPT'
#!/bin/sh
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
    systemctl disable --now latfloor-watch.service latfloor-nightly.timer || true
fi
SCRIPT
chmod 755 DEBIAN/prerm

package=$(dirname "$folder")/latfloor_${version}_$arch.deb
dpkg-deb --root-owner-group -Zxz --build . "$package" >/dev/null
echo "Made $package" >&2
