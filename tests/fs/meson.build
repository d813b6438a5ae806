fs_test = executable(
  'fs_test',
  'commit_test.cc',
  'last_close_test.cc',
  'names_test.cc',
  dependencies: support_dep,
  override_options: off_the_data_path,
)

test('fs', fs_test, protocol: 'gtest', timeout: 600)
