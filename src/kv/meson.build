kv_dep = declare_dependency(
  dependencies: base_dep,
  link_with: library(
    'ckptfs-kv',
    'buffered_transaction.cc',
    'commit_queue.cc',
    'engine.cc',
    'id_allocator.cc',
    'rocks_backups.cc',
    'rocks_engine.cc',
    # Not by pkg-config: RocksDB's file there sets its own -std flag.
    dependencies: [base_dep, cpp.find_library('rocksdb', has_headers: 'rocksdb/db.h')],
  ),
)
