service_dep = declare_dependency(
  dependencies: fuse_dep,
  link_with: library(
    'ckptfs-service',
    'channel.cc',
    'daemon.cc',
    'doctor.cc',
    'lifeline.cc',
    'metrics.cc',
    'supervisor.cc',
    'systemd.cc',
    'systemd_reporter.cc',
    dependencies: [fuse_dep, dependency('prometheus-cpp-pull')],
    override_options: off_the_data_path,
  ),
)
