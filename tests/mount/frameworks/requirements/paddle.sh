# shellcheck shell=bash disable=SC2154
install_environment "$cache/frameworks/paddle" tests/mount/frameworks/requirements/paddle.txt
