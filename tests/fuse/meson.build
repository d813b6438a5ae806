test(
  'fuse',
  executable(
    'fuse_test',
    'server_test.cc',
    'session_test.cc',
    dependencies: [support_dep, fuse_dep],
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
  timeout: 600,
)
