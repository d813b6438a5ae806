control_public = [fuse_dep, history_dep, dependency('nlohmann_json')]

control_dep = declare_dependency(
  dependencies: control_public,
  link_with: library(
    'ckptfs-control',
    'check.cc',
    'client.cc',
    'closed_store.cc',
    'commands.cc',
    'du.cc',
    'export.cc',
    'exporter.cc',
    'gc.cc',
    'history_commands.cc',
    'mounts.cc',
    'server.cc',
    'status.cc',
    'sync.cc',
    dependencies: control_public,
    override_options: off_the_data_path,
  ),
)
