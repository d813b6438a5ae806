# shellcheck shell=bash disable=SC2154
# What the wheel, the Debian package and the tarball share. Source it after setup.sh.
#
# It builds the program, and leaves in $tree all that they hold: bin/, lib/, libexec/ and share/.

dist=${CKPTFS_DIST:-$root/dist}
summary="A filesystem for the checkpoints of ML training"
mkdir -p "$dist"
dist=$(realpath "$dist")
work=$(mktemp -d "$dist/work.XXXXXX")
trap 'rm -rf "$work"' EXIT
tree=$work/usr/local
{
  build installable
  in_toolchain meson install -C "$root/build" --quiet --no-rebuild --destdir "$work"
  in_toolchain python "$root/tools/packaging/bundle.py" "$tree" "$toolchain" "$triplet-"
} >&2
version=$("$tree/bin/ckptfs" --version | cut -d' ' -f2)
