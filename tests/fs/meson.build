test(
  'fs',
  executable(
    'fs_test',
    'commit_test.cc',
    'names_test.cc',
    dependencies: support_dep,
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
  timeout: 600,
)
