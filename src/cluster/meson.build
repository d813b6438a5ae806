cluster_public = [remote_dep, fs_dep]

cluster_dep = declare_dependency(
  dependencies: cluster_public,
  link_with: library(
    'ckptfs-cluster',
    'copying.cc',
    'database_identity.cc',
    'engine/leases.cc',
    'engine/marks.cc',
    'engine/read_set.cc',
    'engine/receipts.cc',
    'engine/session_pool.cc',
    'engine/shared_engine.cc',
    'engine/transactor.cc',
    'files/announcements.cc',
    'files/changed_ranges.cc',
    'files/leftovers.cc',
    'files/lock_records.cc',
    'files/shared_file.cc',
    'files/shared_locks.cc',
    'files/shared_tree.cc',
    'records/id_claims.cc',
    'records/sealed_contents.cc',
    'shared_store.cc',
    dependencies: cluster_public,
  ),
)
