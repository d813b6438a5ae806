checkpoints_test = executable(
  'checkpoints_test',
  'auto_healer_test.cc',
  'feature_index_test.cc',
  'pairing_test.cc',
  'retention_test.cc',
  'watch_test.cc',
  dependencies: [support_dep, checkpoints_dep],
  override_options: off_the_data_path,
)

test('checkpoints', checkpoints_test, protocol: 'gtest', timeout: 600)
