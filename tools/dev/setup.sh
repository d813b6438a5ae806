# shellcheck shell=bash
# Set-up steps that the demo, the tests, the linters and the benchmark share. Source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ckptfs
# Root's tests run the program and the servers as other users, who cannot enter root's home.
[ "$(id -u)" != 0 ] || cache=/var/cache/ckptfs-dev
cache=$(realpath -m "${CKPTFS_CACHE:-$cache}")
venv=$cache/venv
toolchain=$cache/conda/build
triplet=$(uname -m)-conda-linux-gnu
export CKPTFS=$root/build/tools/ckptfs/ckptfs
# So that a clone in another folder still hits the compiler's cache.
export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
umask 022

# Runs environments.py on the machine's own Python, with the py-rattler that pyproject.toml names.
environments() {
  local python=${PYTHON:-python3} wanted folder pip
  wanted=$(grep -o 'py-rattler==[0-9.]*' "$root/pyproject.toml")
  folder=${CKPTFS_RATTLER:-$cache/$wanted}
  if [ ! -d "$folder" ]; then
    pip=$python
    # Debian packages pip and venv apart, and a machine may have either.
    if ! "$python" -m pip --version &>/dev/null; then
      "$python" -m venv "$cache/pip"
      pip=$cache/pip/bin/python
    fi
    PIP_USER=0 PIP_ROOT_USER_ACTION=ignore \
      "$pip" -m pip install --quiet --upgrade --only-binary :all: --target "$folder.new" "$wanted"
    mv -T "$folder.new" "$folder"
  fi
  PYTHONPATH=$folder "$python" "$root/tools/dev/environments.py" "$@"
} >&2

# use NAME... installs these environments of conda/wanted.ini, and puts their programs on PATH.
use() {
  local name
  for name in "$@"; do
    environments install "$name" "$cache/conda/$name"
    PATH=$cache/conda/$name/bin:$PATH
  done
}

# For the parts of the operating system that tests use. Tests skip where one is missing.
install_system_packages() {
  local missing=() package
  for package in "$@"; do
    [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "WARNING: only root on Debian or Ubuntu gets these installed: ${missing[*]}" >&2
    return 0
  fi
  echo "Installing ${missing[*]}" >&2
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq -o DPkg::Lock::Timeout=600 --no-install-recommends "${missing[@]}"
}

# unpack_debian_program PACKAGE PATH puts one program in $cache/programs, with the libraries that it
# needs. For those that conda-forge lacks, and whose package would start a server.
unpack_debian_program() {
  local program=$cache/programs/${2##*/}
  command -v apt-get >/dev/null || return 0
  # shellcheck disable=SC2046
  install_system_packages $(apt-cache depends "$1" | awk '$1 == "Depends:" && $2 ~ /^lib(event|c-?ares)/ { print $2 }')
  [ ! -x "$program" ] || return 0
  mkdir -p "$cache/programs"
  (
    cd "$cache/programs"
    apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$1" &&
      dpkg-deb --fsys-tarfile "$1"_*.deb | tar -x --strip-components=3 "./$2" &&
      rm "$1"_*.deb
  ) || echo "WARNING: apt gave no ${2##*/}" >&2
}

# The servers, the programs and the Python packages that tests use.
install_test_tools() {
  local wanted=$root/tools/dev/requirements.txt
  use test
  cmp -s "$wanted" "$venv/requirements.txt" && return 0
  echo "Installing PyTorch and the Python tools into $venv" >&2
  "$cache/conda/test/bin/python" -m venv "$venv"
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
  "$cache/conda/test/bin/python" -m venv --clear "$folder"
  site_packages "$venv" >"$(site_packages "$folder")/shared.pth"
  "$folder/bin/pip" install --quiet --requirement "${wanted[1]}" "${@:3}"
  cat "${wanted[@]}" >"$folder/requirements.txt"
}

# Runs a program of the toolchain, out of reach of the flags and libraries of the user's shell.
in_toolchain() {
  env -u CPPFLAGS -u CXXFLAGS -u LDFLAGS -u CPATH -u C_INCLUDE_PATH -u CPLUS_INCLUDE_PATH \
    -u LIBRARY_PATH -u LD_LIBRARY_PATH -u LD_RUN_PATH -u PKG_CONFIG_PATH -u PYTHONPATH \
    -u PYTHONHOME PYTHONNOUSERSITE=1 PATH="$toolchain/bin:$PATH" "$@"
}

# configure FOLDER [MESON OPTIONS] sets up a build folder, anew if the toolchain has changed.
configure() {
  local folder=$1 description
  environments install build "$toolchain"
  description=$(
    sed 's/^/# /' "$toolchain/pinned.txt"
    printf "\n[constants]\ntoolchain = '%s'\ntarget = '%s'\n" "$toolchain" "$triplet"
    printf "compiler = [%s]\n" "${compiler:-"'$toolchain/bin/$triplet-g++'"}"
    cat "$root/tools/dev/conda/toolchain.ini"
  )
  [ -f "$folder/build.ninja" ] && [ "$description" = "$(cat "$folder/toolchain.ini")" ] && return 0
  rm -rf "$folder"
  mkdir -p "$folder"
  echo "$description" >"$folder/toolchain.ini"
  in_toolchain meson setup "$folder" "$root" --native-file "$folder/toolchain.ini" "${@:2}"
}

# Builds these targets, or all of them.
build() {
  configure "$root/build" -Dwerror="${CI:-false}"
  in_toolchain ninja -C "$root/build" -j "$(nproc)" "$@"
}
