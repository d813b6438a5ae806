history_test = executable(
  'history_test',
  'access_test.cc',
  'ancestry_test.cc',
  'eviction_test.cc',
  'readers_test.cc',
  'repair_test.cc',
  'retention_test.cc',
  'trash_test.cc',
  'versions_test.cc',
  'views_test.cc',
  dependencies: [support_dep, history_dep],
  override_options: off_the_data_path,
)

test('history', history_test, protocol: 'gtest', timeout: 600)
