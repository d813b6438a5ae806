#include "wire.h"

namespace ckptfs::kv {
namespace {

// A function's name has its version, so that mounts of two releases can share a database.
constexpr const char* kSchema = R"(
CREATE TABLE ckptfs_records (key bytea PRIMARY KEY, value bytea) WITH (fillfactor = 80);

-- Locks rows in order. A key that has none gets one without a value, until the commit.
CREATE FUNCTION ckptfs_lock_1(keys bytea[], everything boolean) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  IF everything THEN
    PERFORM pg_advisory_xact_lock('ckptfs_records'::regclass::oid::bigint);
  ELSE
    PERFORM pg_advisory_xact_lock_shared('ckptfs_records'::regclass::oid::bigint);
  END IF;
  INSERT INTO ckptfs_records (key) SELECT k FROM unnest(keys) k ORDER BY k
    ON CONFLICT (key) DO UPDATE SET value = NULL WHERE false;
END $$;

CREATE FUNCTION ckptfs_commit_1(
  keys bytea[], read_keys bytea[], read_values bytea[], begins bytea[], ends bytea[],
  counts bigint[], written_keys bytea[], written_values bytea[]) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  unchanged boolean;
BEGIN
  PERFORM ckptfs_lock_1(keys, cardinality(counts) > 0);
  unchanged := NOT EXISTS (
    SELECT FROM unnest(read_keys, read_values) seen(k, v)
    WHERE v IS DISTINCT FROM (SELECT value FROM ckptfs_records WHERE key = k)
  ) AND NOT EXISTS (
    SELECT FROM unnest(begins, ends, counts) seen(b, e, n)
    WHERE n <> (SELECT count(value) FROM ckptfs_records WHERE key >= b AND key < e)
  );
  IF unchanged THEN
    INSERT INTO ckptfs_records SELECT * FROM unnest(written_keys, written_values)
      ON CONFLICT (key) DO UPDATE SET value = excluded.value;
  ELSE
    PERFORM set_config('synchronous_commit', 'off', true);
  END IF;
  DELETE FROM ckptfs_records WHERE key = ANY (keys) AND value IS NULL;
  RETURN unchanged;
END $$;
)";

}  // namespace

Status prepare_postgres(const PostgresAddress& address) {
  const Cancellation closing;
  postgres::Wire wire = TRY(postgres::Wire::open(address, closing));
  // The lock's number spells "ckptfs". Not to_regclass(), whose cache may miss the last holder's
  // work.
  const std::vector<postgres::Rows> rows = TRY(wire.run_all(
      {{"BEGIN ISOLATION LEVEL READ COMMITTED"},
       {"SELECT pg_advisory_xact_lock(x'636b70746673'::bigint)"},
       {"SELECT count(*) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace "
        "WHERE relname = 'ckptfs_records' AND nspname = ANY (current_schemas(false))"}}));
  if (rows.back().number(0, 0) == 0) TRY(wire.run_script(kSchema));
  return wire.run_script("COMMIT");
}

}  // namespace ckptfs::kv
