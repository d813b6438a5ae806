# shellcheck shell=bash disable=SC2154
install_system_packages iproute2 util-linux
install_environment "$cache/frameworks/tensorflow" tests/mount/frameworks/requirements/tensorflow.txt
