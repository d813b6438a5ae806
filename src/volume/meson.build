volume_public = [checkpoints_dep, cluster_dep]

volume_dep = declare_dependency(
  dependencies: volume_public,
  link_with: library(
    'ckptfs-volume',
    'backend.cc',
    'folder.cc',
    'format_record.cc',
    'probe.cc',
    'repair.cc',
    'spare_copies.cc',
    'store_lock.cc',
    'volume.cc',
    dependencies: volume_public + [dependency('nlohmann_json')],
  ),
)
