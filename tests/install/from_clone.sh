#!/bin/bash
# What a new user does, in a Debian that has nothing on it. Run by tools/test-install.
set -euxo pipefail

apt-get update -qq
apt-get install -yqq --no-install-recommends git >/dev/null
git clone file:///ckptfs.git ~/ckptfs
cd ~/ckptfs
tools/demo
tools/test
meson install -C build --quiet
cd
rm -rf ckptfs

mkdir checkpoints
head -c 50M /dev/urandom >saved
ckptfs mount ~/ckptfs-store ~/checkpoints --buffer 64M
cp saved checkpoints
umount checkpoints
mount -t ckptfs ~/ckptfs-store ~/checkpoints -o buffer=64M
cmp saved checkpoints/saved
ckptfs umount checkpoints
