# shellcheck shell=bash
# Set-up steps that the demo, the tests, the linters and the benchmark share. Source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${CKPTFS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ckptfs}
venv=$cache/venv
export CKPTFS=$root/build/tools/ckptfs/ckptfs

build_packages=(
  g++ meson ninja-build pkg-config ccache fuse3 python3
  libfuse3-dev librocksdb-dev libssl-dev libxxhash-dev libspdlog-dev libfmt-dev libexpected-dev
  nlohmann-json3-dev libhwy-dev libzstd-dev libcli11-dev libgtest-dev libcurl4-openssl-dev
  libpugixml-dev libpq-dev libsystemd-dev libtomlplusplus-dev prometheus-cpp-dev
)
[ "$(uname -m)" != x86_64 ] || build_packages+=(libipsec-mb-dev)

install_packages() {
  local missing=() as_root=() package
  for package in "$@"; do
    [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}" >&2
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq -o DPkg::Lock::Timeout=600 --no-install-recommends "${missing[@]}"
}

install_python_packages() {
  local wanted=$root/tools/dev/requirements.txt
  cmp -s "$wanted" "$venv/requirements.txt" && return 0
  install_packages python3-venv
  echo "Installing PyTorch and the Python tools into $venv" >&2
  /usr/bin/python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --requirement "$wanted"
  cp "$wanted" "$venv/requirements.txt"
}

site_packages() {
  "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
}

# install_environment FOLDER REQUIREMENTS [PIP OPTIONS]. It sees the shared environment's packages
# behind its own, so that PyTorch is installed only once.
install_environment() {
  local folder=$1 wanted=("$root/tools/dev/requirements.txt" "$root/$2")
  cat "${wanted[@]}" | cmp -s - "$folder/requirements.txt" && return 0
  echo "Installing $2 into $folder" >&2
  /usr/bin/python3 -m venv --clear "$folder"
  site_packages "$venv" >"$(site_packages "$folder")/shared.pth"
  "$folder/bin/pip" install --quiet --requirement "${wanted[1]}" "${@:3}"
  cat "${wanted[@]}" >"$folder/requirements.txt"
}

# Builds these targets, or all of them.
build() {
  install_packages "${build_packages[@]}"
  # So that a clone in another folder still hits the compiler's cache.
  export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
  [ -f "$root/build/build.ninja" ] || meson setup "$root/build" "$root" -Dwerror="${CI:-false}"
  ninja -C "$root/build" -j "$(nproc)" "$@"
}

# install_conda_packages PACKAGE=VERSION..., for programs that Debian lacks. Without micromamba it
# says so and goes on, and what needs them skips.
install_conda_packages() {
  local package folder
  for package in "$@"; do
    folder=$cache/conda/$package
    if [ ! -f "$folder/installed" ]; then
      if ! command -v micromamba >/dev/null; then
        echo "WARNING: $package needs micromamba, which is not installed" >&2
        continue
      fi
      echo "Installing $package into $folder" >&2
      micromamba create --quiet --yes --prefix "$folder" --override-channels -c conda-forge "$package"
      touch "$folder/installed"
    fi
    PATH=$folder/bin:$PATH
  done
}

# unpack_program PACKAGE PROGRAM puts it on PATH, for packages that would start a server if installed.
unpack_program() {
  local folder=$cache/programs work
  if [ ! -x "$folder/$2" ]; then
    echo "Unpacking $2 into $folder" >&2
    mkdir -p "$folder"
    work=$(mktemp -d)
    (cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$1" && dpkg-deb -x ./*.deb .)
    mv "$work/usr/bin/$2" "$folder"
    rm -r "$work"
  fi
  PATH=$folder:$PATH
}

s3_server=minio-server=2025.01.20.14.49.07
