test(
  'model',
  executable(
    'model_test',
    'crash_test.cc',
    'full_disk_test.cc',
    'machine.cc',
    'model.cc',
    'mounted.cc',
    'workload.cc',
    dependencies: [support_dep, history_dep],
    override_options: off_the_data_path,
  ),
  protocol: 'gtest',
  timeout: 600,
)
