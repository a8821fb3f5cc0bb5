#!/bin/bash
# Builds a guest for one architecture from Debian 12's packages:
#
#     build-guest.sh amd64|arm64 DIR  ->  DIR/root.img, DIR/vmlinuz-6.1, DIR/vmlinuz-6.12
#
# Packages are only unpacked, so no foreign code runs here, and apt keeps its
# state in a scratch directory. The cloud kernels have NVMe and ext4 built in,
# so the guest needs neither modules nor an initramfs.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

arch=$1
recipe=$(realpath "$0")
mkdir -p "$2"
out=$(realpath "$2")
tools=(base-files base-passwd bash bsdutils coreutils curl dash debianutils diffutils file findutils gawk gcc
	gdb-minimal git grep gzip hostname iproute2 libc-bin libc6-dev lsof make mount ncurses-base netbase openssl patch
	procps psmisc python3 python3-venv ripgrep sed sqlite3 strace tar util-linux xz-utils)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
mkdir -p lists/partial cache/archives/partial root/{dev,proc,sys} root/usr/{bin,sbin,lib,lib64}
touch status
apt=(-o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o "Dir::State::lists=$scratch/lists"
	-o "Dir::State::status=$scratch/status" -o "Dir::Cache=$scratch/cache" -o Debug::NoLocking=1
	-o "APT::Sandbox::User=$(id -un)")
apt-get -qq "${apt[@]}" update

for series in 6.1:linux-image-cloud 6.12:linux-image-6.12-cloud; do
	package=$(apt-cache "${apt[@]}" depends "${series#*:}-$arch" | awk '/Depends: linux-image/ { print $2 }')
	apt-get -qq "${apt[@]}" download "$package"
	dpkg-deb --fsys-tarfile "$package"_*.deb | tar -xO --wildcards './boot/vmlinuz-*' >"$out/vmlinuz-${series%%:*}"
done

apt-get -qq "${apt[@]}" install --download-only --no-install-recommends -y "${tools[@]}"
for dir in bin sbin lib lib64; do ln -s "usr/$dir" "root/$dir"; done
for deb in cache/archives/*.deb; do
	dpkg-deb --fsys-tarfile "$deb" | tar -xp -C root --keep-directory-symlink --exclude=./usr/share/{doc,man,locale,info}
done

# What the packages' own set-up scripts would have done.
ln -s gawk root/usr/bin/awk
ln -s gcc root/usr/bin/cc
ln -s which.debianutils root/usr/bin/which
cp root/usr/share/base-passwd/passwd.master root/etc/passwd
cp root/usr/share/base-passwd/group.master root/etc/group
cp root/usr/share/libc-bin/nsswitch.conf root/etc/
cp root/usr/share/base-files/profile root/etc/
echo 'user:*:1000:1000::/home/user:/bin/bash' >>root/etc/passwd
echo 'user:*:1000:' >>root/etc/group
printf '127.0.0.1 localhost\n::1 localhost\n' >root/etc/hosts
install -m 600 /dev/null root/etc/shadow
/usr/bin/python3 -m compileall -q -s root -p / root/usr/lib/python3.11

# Each run adds a tar file, with its programs and its own init, to a copy of the disk.
cat >root/init <<'INIT'
#!/bin/sh
mount -t devtmpfs dev /dev
tar -xf /payload.tar -C / && exec /payload/init
INIT
chmod +x root/init

mke2fs -q -F -t ext4 -O ^has_journal -d root "$out/root.img.new" 4G >/dev/null
mv "$out/root.img.new" "$out/root.img"
cp "$recipe" "$out/recipe" # a guest is built again when this differs
