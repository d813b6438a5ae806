# shellcheck shell=bash disable=SC2154
install_environment "$cache/frameworks/peft" tests/mount/frameworks/requirements/peft.txt
