test(
  'store',
  executable(
    'store_test',
    'collection_test.cc',
    'delta_test.cc',
    'draft_test.cc',
    'failure_test.cc',
    'folder_test.cc',
    'race_test.cc',
    'read_ahead_test.cc',
    'reduction_test.cc',
    dependencies: support_dep,
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
  timeout: 600,
)
