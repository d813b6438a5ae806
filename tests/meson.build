test_headers = include_directories('.')

subdir('support')

subdir('base')
subdir('kv')
subdir('blob')
subdir('formats')
subdir('conventions')
subdir('codec')
subdir('store')
subdir('fs')
subdir('history')
subdir('checkpoints')
subdir('remote')
subdir('cluster')
subdir('volume')
subdir('mirror')
subdir('fuse')
subdir('service')
subdir('model')
subdir('fuzz')

# The same suites on a shared store: on a database in memory that loses answers and makes up
# conflicts, and on PostgreSQL.
of_one_machine = [
  'RocksTest.*',
  'RocksBackupTest.*',
  'DamageSweepTest.*',
  'RepairTest.*',
  # A shared store has no commit queue, and a close commits even a bare truncation.
  '*.AMarkerNeverOutlivesTheFileClosedBeforeIt',
  '*.ATruncationClosedUnwrittenCommitsBeforeTheNextChange',
  '*.AWriteAfterTheShellsCloseIsNotCommittedEarly',
  # There, this work is the leader's, and waits for a lease to run out.
  '*NamelessInode*',
  '*.ChangesFromBeforeACrashStillGetTheirVersion',
  # It would take minutes.
  '*.AFileHasAtMost65000Names',
]
# This one would on PostgreSQL alone.
too_slow = {'fake': [], 'postgres': ['*.AFullQueueLeavesTheRestForLater']}
both = ['fake', 'postgres']
foreach suite : [
  ['kv', kv_test, ['postgres']],
  ['fs', fs_test, both],
  ['history', history_test, both],
  ['checkpoints', checkpoints_test, both],
  ['cluster', cluster_test, ['postgres']],
  ['volume', volume_test, ['postgres']],
]
  foreach engine : suite[2]
    test(
      suite[0] + '-' + engine,
      suite[1],
      args: '--gtest_filter=-' + ':'.join(of_one_machine + too_slow[engine]),
      env: {'CKPTFS_TEST_ENGINE': engine},
      is_parallel: engine == 'fake',
      timeout: 600,
    )
  endforeach
endforeach
