base_public = [dependency('threads'), dependency('fmt', version: '>= 10')]
cpp.has_header('tl/expected.hpp', required: true)

base_dep = declare_dependency(
  include_directories: headers,
  dependencies: base_public,
  link_with: library(
    'ckptfs-base',
    'background_task.cc',
    'block_pool.cc',
    'buffer.cc',
    'cancellation.cc',
    'capped_disk.cc',
    'child.cc',
    'clock.cc',
    'descriptor.cc',
    'disk.cc',
    'disk_space.cc',
    'hash.cc',
    'health.cc',
    'log.cc',
    'memory_limit.cc',
    'mutex.cc',
    'result.cc',
    'spare_cpu.cc',
    'thread_pool.cc',
    'units.cc',
    'wire.cc',
    include_directories: headers,
    dependencies: base_public + [
      dependency('libcrypto', version: '>= 3'),
      dependency('libxxhash'),
      dependency('spdlog'),
    ],
  ),
)
