#!/bin/bash
# What an administrator has done before a user comes. Run by tools/test-install.
set -euo pipefail

# Where FUSE 2 is still a package of its own, the machine gets only that.
apt-get update -qq
packages=(fuse)
[[ $1 != git && $1 != clone ]] || packages+=(git)
apt-get install -yqq --no-install-recommends "${packages[@]}" >/dev/null
ln -sf ../proc/self/mounts /etc/mtab # As booting would.
useradd --create-home user
mkdir /given/certs /run/devices
mount -t tmpfs -o dev none /run/devices
mknod -m 666 /run/devices/fuse c 10 229
mount --bind /run/devices/fuse /dev/fuse

openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 \
  -keyout /given/certs/private.key -out /given/certs/public.crt 2>/dev/null
cp /given/certs/public.crt /usr/local/share/ca-certificates/test.crt
update-ca-certificates >/dev/null
chown -R user /given /home/user
runuser --user user -- /trial/as_a_user.sh "$1"
