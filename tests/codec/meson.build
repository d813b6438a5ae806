test(
  'codec',
  executable(
    'codec-test',
    'arrays.cc',
    'codec_test.cc',
    'delta_test.cc',
    'exponent_frame_test.cc',
    'format_test.cc',
    'transpose_test.cc',
    include_directories: codec_private_headers,
    dependencies: [codec_dep, highway_dep, support_dep, dependency('libzstd')],
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
  timeout: 600,
)
