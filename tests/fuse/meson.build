test(
  'fuse',
  executable(
    'fuse_test',
    'busy_poll_test.cc',
    'direct_writes_test.cc',
    'server_test.cc',
    'session_test.cc',
    dependencies: [support_dep, fuse_dep],
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
  timeout: 600,
)
