# shellcheck shell=bash disable=SC2154
install_system_packages g++ libaio-dev
install_environment "$cache/frameworks/deepspeed" tests/mount/frameworks/requirements/deepspeed.txt
# The fast writer's C++ takes minutes to compile, which is too long for a test to wait.
PATH=$cache/frameworks/deepspeed/bin:$PATH DS_ACCELERATOR=cpu MAX_JOBS=$(nproc) \
  TORCH_EXTENSIONS_DIR=$cache/frameworks/deepspeed/extensions python -c '
from deepspeed.ops.op_builder import AsyncIOBuilder
from deepspeed.ops.op_builder.utils import UtilsBuilder
AsyncIOBuilder().load()
UtilsBuilder().load()'
