# shellcheck shell=bash disable=SC2154
install_environment "$cache/frameworks/orbax" tests/mount/frameworks/requirements/orbax.txt
