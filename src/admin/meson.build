admin_public = [volume_dep, dependency('nlohmann_json')]

admin_dep = declare_dependency(
  dependencies: admin_public,
  link_with: library(
    'ckptfs-admin',
    'check.cc',
    'checkpoint_commands.cc',
    'closed_store.cc',
    'commands.cc',
    'du.cc',
    'export.cc',
    'export_folder.cc',
    'export_tar.cc',
    'exporter.cc',
    'gc.cc',
    'history_commands.cc',
    'paths.cc',
    'status.cc',
    'sync.cc',
    'trash_commands.cc',
    dependencies: [admin_public, dependency('libarchive')],
    override_options: off_the_data_path,
  ),
)
