base_public = [dependency('threads'), dependency('fmt', version: '>= 10')]
cpp.has_header('tl/expected.hpp', required: true)

hash_avx2 = static_library(
  'ckptfs-hash-avx2',
  'hash_avx2.cc',
  cpp_args: host_machine.cpu_family() == 'x86_64' ? ['-mavx2'] : [],
  dependencies: dependency('libxxhash', include_type: 'system'),
)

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
    'handover.cc',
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
    link_whole: hash_avx2,
    include_directories: headers,
    dependencies: base_public + [
      dependency('libcrypto', version: '>= 3'),
      dependency('libxxhash'),
      dependency('spdlog'),
    ],
  ),
)
