cluster_test = executable(
  'cluster_test',
  'outage_test.cc',
  'shared_engine_test.cc',
  'sharing_test.cc',
  dependencies: support_dep,
  override_options: off_the_data_path,
)
test('cluster', cluster_test, protocol: 'gtest', timeout: 600)
