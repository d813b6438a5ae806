test(
  'base',
  executable(
    'base_test',
    'background_test.cc',
    'base_test.cc',
    'capped_disk_test.cc',
    'child_test.cc',
    'handover_test.cc',
    dependencies: support_dep,
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
  timeout: 600,
)
