fuse_dep = declare_dependency(
  dependencies: fs_dep,
  link_with: library(
    'ckptfs-fuse',
    'attribute_requests.cc',
    'device.cc',
    'directory_requests.cc',
    'file_requests.cc',
    'handshake.cc',
    'lock_requests.cc',
    'lookout.cc',
    'name_requests.cc',
    'replies.cc',
    'session.cc',
    'stop_signals.cc',
    cpp_args: '-DFUSE_USE_VERSION=312',
    dependencies: [fs_dep, dependency('fuse3', version: '>= 3.14', include_type: 'system')],
  ),
)
