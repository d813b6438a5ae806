support_public = [volume_dep, dependency('gtest', main: true)]

support_dep = declare_dependency(
  include_directories: test_headers,
  dependencies: support_public,
  link_with: static_library(
    'test-support',
    'data.cc',
    'faulty_disk.cc',
    'files.cc',
    'memory_database.cc',
    'test_volume.cc',
    include_directories: test_headers,
    dependencies: support_public,
    override_options: off_the_data_path,
  ),
)
