test(
  'blob',
  executable(
    'blob_test',
    'cloud_test.cc',
    'sealed_bucket_test.cc',
    dependencies: support_dep,
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
  timeout: 600,
)
