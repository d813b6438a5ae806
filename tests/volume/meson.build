volume_test = executable(
  'volume_test',
  'damage_sweep_test.cc',
  'folder_test.cc',
  'spool_test.cc',
  'upgrade_test.cc',
  dependencies: support_dep,
  override_options: off_the_data_path,
)
test('volume', volume_test, protocol: 'gtest', timeout: 600)
