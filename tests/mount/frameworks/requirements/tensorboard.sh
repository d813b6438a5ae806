# shellcheck shell=bash disable=SC2154
install_environment "$cache/frameworks/tensorboard" tests/mount/frameworks/requirements/tensorboard.txt
