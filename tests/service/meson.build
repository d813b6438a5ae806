test(
  'service',
  executable(
    'service_test',
    'crash_count_test.cc',
    dependencies: support_dep,
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
)
