test(
  'conventions',
  executable(
    'conventions_test',
    'frameworks_test.cc',
    'names_test.cc',
    dependencies: [conventions_dep, dependency('gtest', main: true)],
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
)
