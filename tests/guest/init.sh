#!/bin/busybox sh
# shellcheck shell=sh
# The guest's only process: runs each script in /cases and prints an archive of their folders.
/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
chmod 755 / /bin /bin/* /lib /lib/*
chmod 1777 /tmp

cat >/bin/fails <<'END'
#!/bin/sh
wanted=$1
shift
"$@"
[ $? = "$wanted" ]
END
chmod 755 /bin/fails

mkdir /results
for script in /cases/*; do
    echo "running $script"
    folder=/results/${script##*/}
    mkdir -m 777 "$folder"
    sysctl -qw kernel.perf_event_paranoid=2
    (cd "$folder" && sh -ex "$script") >"$folder/output" 2>&1
    echo $? >"$folder/status"
done

# A message of the kernel's would corrupt the archive.
dmesg -n 1
echo "=== results ==="
tar -C /results -cz . | base64
echo "=== results ==="
poweroff -f
