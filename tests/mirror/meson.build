test(
  'mirror',
  executable(
    'mirror_test',
    'rounds_test.cc',
    dependencies: [mirror_dep, dependency('gtest', main: true)],
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
)
