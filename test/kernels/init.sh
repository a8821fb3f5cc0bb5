#!/bin/bash
# The guest's first process. It runs /payload/plan, in which each line calls
# one of the functions below, and reports on the console.
export PATH=/usr/sbin:/usr/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mkdir -p /dev/pts /dev/shm
mount -t devpts -o gid=5,mode=620,ptmxmode=666 devpts /dev/pts
mount -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s /proc/self/fd/0 /dev/stdin
ln -s /proc/self/fd/1 /dev/stdout
ln -s /proc/self/fd/2 /dev/stderr
hostname guest
ip link set lo up
chmod 755 /
chmod 1777 /tmp /var/tmp
install -d -o user -g user /home/user /home/user/work /scratch
cd /home/user/work || exit

as_user() {
	setpriv --reuid=user --regid=user --clear-groups env -i PATH=/usr/bin HOME=/home/user CI="$CI" \
		TESTBED_BINARY=/payload/lena-exec TESTBED_SCRIPTS=/payload/script TESTBED_SCRATCH=/scratch TESTBED_TIMEOUT=15m \
		"$@" </dev/null 2>&1
}

yama() { echo "$1" >/proc/sys/kernel/yama/ptrace_scope; }

# suite NAME PATTERN: runs the tests that match.
suite() {
	echo "@begin $1"
	as_user "/payload/$1.test" -test.v -test.short -test.run="$2" | cat
	echo "@end ${PIPESTATUS[0]}"
}

# refuses CAUSE: lena-exec runs nothing, and both it and doctor name the cause.
refuses() {
	echo "@begin refusal-$1"
	local said doctor status=0
	said=$(as_user /payload/lena-exec -- 'echo >ran')
	[[ $? == 125 && ! -e ran && ${said,,} == *"$1"* ]] || status=1
	doctor=$(as_user /payload/lena-exec doctor) && status=1
	[[ ${doctor,,} == *"$1"* ]] || status=1
	printf '%s\n' "$said" "$doctor"
	((status)) || echo "--- PASS: refusal"
	echo "@end $status"
}

echo "@kernel $(uname -rm)"
source /payload/plan
echo "@done"
echo o >/proc/sysrq-trigger
sleep 60
