test(
  'fuse',
  executable(
    'fuse_test',
    'lookout_test.cc',
    include_directories: include_directories('../../src'),
    dependencies: [support_dep, fuse_dep],
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
  timeout: 600,
)
