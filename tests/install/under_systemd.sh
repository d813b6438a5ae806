#!/bin/bash
# Tries the installed package as an operator would. Run by tools/test-install.
set -euxo pipefail
trap '[ $? = 0 ] || journalctl --no-pager -n 50' EXIT

unit=ckptfs@training.service
show() { systemctl show --value -p "$1" $unit; }
wait_until() {
  for _ in {1..600}; do
    if "$@" 2>/dev/null; then return; fi
    sleep 0.1
  done
  false
}
has_restarted() { [ "$(show NRestarts)" = "$1" ] && systemctl -q is-active $unit; }
has_logged() { [ -n "$(journalctl -q -t ckptfs --grep "$1")" ]; }

mkdir -p /mnt/training /mnt/listed /etc/systemd/system/$unit.d
ckptfs init /root/training
cat >/etc/ckptfs/training.toml <<END
store = "~/training"
mountpoint = "/mnt/training"
buffer = "2GiB"
grace = "0"
options = ["allow_other"]
metrics = 9477
END
printf '[Service]\nWatchdogSec=4s\nRestartSec=0\nTimeoutStopSec=3s\n' >/etc/systemd/system/$unit.d/quick.conf
systemctl daemon-reload
# Before 248, this does not look for a program where systemd itself does.
[ "$(systemctl --version | awk 'NR == 1 { print $2 }')" -lt 248 ] ||
  systemd-analyze verify --man=no $unit ckptfs-check@training.{service,timer} ckptfs-mounted@training.target
head -c 1500M /dev/urandom >/saved

: 'It waits for a local database, and logins do not wait for it.'
printf '[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=sh -c "until [ -e /ready ]; do sleep 0.1; done"\n' \
  >/etc/systemd/system/postgresql.service
systemctl daemon-reload
systemctl start --no-block postgresql $unit
timeout 20 systemctl start systemd-user-sessions
[ "$(show ActiveState)" = inactive ]
touch /ready

: 'It starts, is visible to others, and logs to the journal.'
systemctl enable --now ckptfs@training ckptfs-check@training.timer
echo first >/mnt/training/first
ckptfs sync /mnt/training
setpriv --reuid=65534 grep first /mnt/training/first
wait_until has_logged 'mounted /root/training'
systemctl start ckptfs-check@training
ckptfs doctor --config /etc/ckptfs/training.toml

: 'The watchdog leaves a sound mount alone. A killed one and a hung one come back.'
sleep 9
has_restarted 0
kill -KILL "$(show MainPID)"
wait_until has_restarted 1
kill -STOP "$(show MainPID)"
wait_until has_restarted 2
grep first /mnt/training/first

: 'A killed daemon and a reload do not end the service.'
daemon_pid() { ckptfs status /mnt/training --json | sed -n 's/^  "pid": \([0-9]*\),/\1/p'; }
exec 3</mnt/training/first
kill -KILL "$(daemon_pid)"
systemctl reload $unit
grep first <&3
exec 3<&-
has_restarted 2

: 'When both are stopped, as at shutdown, the sessions go first.'
wait_until systemctl -q is-active ckptfs-mounted@training.target
mkdir /etc/systemd/system/systemd-user-sessions.service.d
printf '[Service]\nExecStop=sh -c "sleep 2; echo saved >/mnt/training/last"\n' \
  >/etc/systemd/system/systemd-user-sessions.service.d/job.conf
systemctl daemon-reload
systemctl stop systemd-user-sessions $unit
systemctl start $unit
grep saved /mnt/training/last

: 'Stopping drains, past its timeout.'
daemon=$(daemon_pid)
dd if=/saved of=/mnt/training/saved bs=1500M status=none # In one write, to outrun the drain.
kill -STOP "$daemon"
systemctl stop --no-block $unit
# It gets little of the time. Priorities would not slow it, since it has a scheduling group.
for _ in {1..5}; do
  kill -CONT "$daemon"
  sleep 0.004
  kill -STOP "$daemon"
  sleep 1
done
[[ "$(show ActiveState) $(show StatusText)" = 'deactivating Draining'* ]]
kill -CONT "$daemon"
systemctl stop $unit
[ "$(show Result)" = success ]
[ ! -e /mnt/training/first ]
systemctl start $unit
cmp /saved /mnt/training/saved
systemctl stop $unit

: 'A typo is named, and not retried.'
echo 'bufer = "1G"' >>/etc/ckptfs/training.toml
systemctl start $unit && false
wait_until has_logged 'line 7.*did you mean buffer'
[ "$(show ActiveState)" = failed ]

: 'fstab, through systemd.'
echo '/root/training /mnt/listed ckptfs allow_other,buffer=1G,_netdev,nofail 0 0' >/etc/fstab
systemctl daemon-reload
systemctl start mnt-listed.mount
head -c 500M /dev/urandom | tee /second >/mnt/listed/second
systemctl stop mnt-listed.mount
grep -x 'closed *' /root/training/state >/dev/null
mount /mnt/listed
cmp /second /mnt/listed/second
umount /mnt/listed
ckptfs check /root/training --read-data

dpkg --purge ckptfs
[ ! -e /sbin/mount.ckptfs ] && [ -e /root/training/format.json ]
