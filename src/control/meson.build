control_public = [fuse_dep, checkpoints_dep, dependency('nlohmann_json')]

control_dep = declare_dependency(
  dependencies: control_public,
  link_with: library(
    'ckptfs-control',
    'check.cc',
    'checkpoint_commands.cc',
    'client.cc',
    'closed_store.cc',
    'commands.cc',
    'doctor.cc',
    'du.cc',
    'export.cc',
    'exporter.cc',
    'gc.cc',
    'history_commands.cc',
    'metrics.cc',
    'mounts.cc',
    'server.cc',
    'status.cc',
    'supervisor.cc',
    'systemd.cc',
    'sync.cc',
    dependencies: control_public + [dependency('prometheus-cpp-pull')],
    override_options: off_the_data_path,
  ),
)
