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
mkdir -p DEBIAN etc/logrotate.d usr/bin usr/lib/systemd/system usr/share/doc/latfloor usr/share/latfloor usr/share/lintian/overrides

# The tool finds its probes and references beside its own file.
cp -r "$folder/bin" usr/lib/latfloor
for program in usr/lib/latfloor/lat*; do
    ln -s "../${program#usr/}" usr/bin
done
cp -r "$folder/share/man" usr/share
cp -r "$folder/README.md" "$folder/CHANGELOG.md" "$folder/docs" usr/share/doc/latfloor
maintainer='The latfloor project <latfloor@example.org>'
printf 'latfloor (%s) unstable; urgency=medium\n\n  * See CHANGELOG.md for what to do when you upgrade.\n\n -- %s  %s\n' \
    "$version" "$maintainer" "$(date -R)" >usr/share/doc/latfloor/changelog
gzip -9n usr/share/doc/latfloor/changelog usr/share/man/man1/*
cp "$folder/LICENSE" usr/share/doc/latfloor/copyright
cp -r "$folder/examples" "$folder/limits" usr/share/latfloor
cp "$folder"/packaging/*.service "$folder"/packaging/*.timer usr/lib/systemd/system
cp "$folder/packaging/latfloor.logrotate" etc/logrotate.d/latfloor

cat >usr/share/lintian/overrides/latfloor <<'OVERRIDES'
# The programs are static, so that they measure the same code on every machine.
latfloor: statically-linked-binary
latfloor: shared-library-lacks-prerequisites
OVERRIDES

# The program that loads the user's library is the only dynamic one.
libc=$(grep -ao 'GLIBC_2[0-9.]*' usr/lib/latfloor/lat-call | cut -d_ -f2 | sort -V | tail -n 1)
echo /etc/logrotate.d/latfloor >DEBIAN/conffiles
cat >DEBIAN/control <<CONTROL
Package: latfloor
Version: $version
Architecture: $arch
Maintainer: $maintainer
Depends: libc6 (>= $libc), libgcc-s1
Section: admin
Priority: optional
Installed-Size: $(du -sk usr | cut -f1)
Description: measure the latency floor of a Linux machine, and name its stalls
 It comes with a service that watches for stalls and a timer for a nightly run.
 Neither is enabled.
CONTROL
cat >DEBIAN/prerm <<'SCRIPT'
#!/bin/sh
set -e
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
    deb-systemd-invoke stop latfloor-watch.service latfloor-nightly.timer || true
    rm -f /etc/systemd/system/*.wants/latfloor-watch.service /etc/systemd/system/*.wants/latfloor-nightly.timer
fi
SCRIPT
cat >DEBIAN/postinst <<'SCRIPT'
#!/bin/sh
set -e
if [ "$1" = configure ] && [ -d /run/systemd/system ]; then
    systemctl --system daemon-reload || true
    deb-systemd-invoke try-restart latfloor-watch.service latfloor-nightly.timer || true
fi
SCRIPT
chmod 755 DEBIAN/prerm DEBIAN/postinst
find usr -type f -exec md5sum {} + >DEBIAN/md5sums

package=$(dirname "$folder")/latfloor_${version}_$arch.deb
dpkg-deb --root-owner-group -Zxz --build . "$package" >/dev/null
echo "Made $package" >&2
