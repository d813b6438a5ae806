# shellcheck shell=bash disable=SC2154
# The list is complete but for DALI, torchaudio and torchvision, which DLIO asks for and does not
# need here. It does import TensorFlow, whichever framework it is told to use.
install_environment "$cache/frameworks/dlio" tests/mount/frameworks/requirements/dlio.txt --no-deps
