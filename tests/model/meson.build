test(
  'model',
  executable(
    'model_test',
    'crash_test.cc',
    'machine.cc',
    'model.cc',
    'mounted.cc',
    'workload.cc',
    include_directories: include_directories('../../src'),
    dependencies: [support_dep, history_dep],
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
  timeout: 600,
)
