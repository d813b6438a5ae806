#!/bin/bash
# What a new user with no root does. Run by tools/test-install.
set -euxo pipefail
cd

case $1 in
  clone)
    git clone --quiet file:///given/ckptfs.git
    exec ckptfs/tools/demo
    ;;
  tarball)
    tar -xf /given/*.tar.gz
    ckptfs-*/bin/ckptfs install
    rm -r ckptfs-*
    PATH=~/.local/bin:$PATH
    ;;
  *)
    python3 -m venv venv
    PATH=~/venv/bin:$PATH
    wanted=(/given/*.whl)
    [ "$1" != git ] || wanted=(git+file:///given/ckptfs.git)
    time pip install --quiet "${wanted[0]}"
    rm -rf .cache/ckptfs/{conda,py-rattler*}
    ;;
esac

ckptfs doctor store
mkdir checkpoints
head -c 50M /dev/urandom >saved
ckptfs mount store checkpoints --buffer 64M
cp saved checkpoints
ckptfs umount checkpoints
ckptfs mount store checkpoints --buffer 64M
cmp saved checkpoints/saved
ckptfs umount checkpoints

: 'Over TLS, with a certificate that only the system trusts.'
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
export AWS_ENDPOINT_URL=https://127.0.0.1:$port AWS_ACCESS_KEY_ID=test-id AWS_SECRET_ACCESS_KEY=test-secret
mkdir -p objects/bucket
MINIO_ROOT_USER=test-id MINIO_ROOT_PASSWORD=test-secret MINIO_UPDATE=off MINIO_BROWSER=off \
  MINIO_CALLHOME_ENABLE=off /given/minio server --quiet --address "127.0.0.1:$port" \
  --certs-dir /given/certs objects &
trap 'kill $!' EXIT
for _ in {1..30}; do
  ! ckptfs init remote --blobs s3://bucket/run || break
  sleep 1
done
ckptfs mount remote checkpoints --buffer 64M
cp saved checkpoints
ckptfs umount checkpoints
ckptfs export s3://bucket/run saved exported
cmp saved exported
