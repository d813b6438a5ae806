kv_test = executable(
  'kv_test',
  'commit_queue_test.cc',
  'engine_test.cc',
  'rocks_engine_test.cc',
  dependencies: support_dep,
  override_options: off_the_data_path,
)

test('kv', kv_test, protocol: 'gtest', timeout: 600)
