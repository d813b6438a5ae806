rocksdb_version = []
foreach part : ['ROCKSDB_MAJOR', 'ROCKSDB_MINOR']
  rocksdb_version += cpp.get_define(part, prefix: '#include <rocksdb/version.h>')
endforeach
assert('.'.join(rocksdb_version).version_compare('>= 9.11'), 'ckptfs needs RocksDB 9.11 or later')

kv_dep = declare_dependency(
  dependencies: base_dep,
  link_with: library(
    'ckptfs-kv',
    'buffered_transaction.cc',
    'commit_queue.cc',
    'engine.cc',
    'id_allocator.cc',
    'journal.cc',
    'postgres/address.cc',
    'postgres/schema.cc',
    'postgres/session.cc',
    'postgres/wire.cc',
    'rocks/backups.cc',
    'rocks/engine.cc',
    'rocks/quota.cc',
    'rocks/torn_log.cc',
    'spool.cc',
    # Not by pkg-config: RocksDB's file there sets its own -std flag.
    dependencies: [
      base_dep,
      cpp.find_library('rocksdb', has_headers: 'rocksdb/db.h'),
      dependency('libpq', include_type: 'system'),
    ],
  ),
)
