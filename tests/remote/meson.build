test(
  'remote',
  executable(
    'remote_test',
    'follower_test.cc',
    'log_test.cc',
    dependencies: support_dep,
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
  timeout: 600,
)
