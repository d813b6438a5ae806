rocksdb_version = []
foreach part : ['ROCKSDB_MAJOR', 'ROCKSDB_MINOR']
  rocksdb_version += cpp.get_define(part, prefix: '#include <rocksdb/version.h>')
endforeach
assert('.'.join(rocksdb_version).version_compare('>= 11'), 'ckptfs needs RocksDB 11 or later')

kv_dep = declare_dependency(
  dependencies: base_dep,
  link_with: library(
    'ckptfs-kv',
    'backup/backup.cc',
    'backup/frames.cc',
    'backup/last_commit.cc',
    'buffered_transaction.cc',
    'commit_queue.cc',
    'engine.cc',
    'id_allocator.cc',
    'journal.cc',
    'postgres/address.cc',
    'postgres/schema.cc',
    'postgres/session.cc',
    'postgres/wire.cc',
    'rocks/backup_keeper.cc',
    'rocks/database.cc',
    'rocks/engine.cc',
    'rocks/file_system.cc',
    'rocks/rebuild.cc',
    'spool.cc',
    # Not by pkg-config: RocksDB's file there sets its own -std flag.
    dependencies: [
      base_dep,
      cpp.find_library('rocksdb', has_headers: 'rocksdb/db.h'),
      dependency('libpq', version: '>= 14', include_type: 'system'),
    ],
  ),
)
