test(
  'layout',
  executable(
    'layout_test',
    'arrays_test.cc',
    'bundle_test.cc',
    'contract_test.cc',
    'cuts_test.cc',
    'names_test.cc',
    'safetensors_test.cc',
    'scan.cc',
    'torch_legacy_test.cc',
    'torch_test.cc',
    cpp_args: '-DLAYOUT_FIXTURES="@0@"'.format(meson.current_source_dir() / 'fixtures'),
    dependencies: [layout_dep, support_dep],
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
)
