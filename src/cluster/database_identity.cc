#include "database_identity.h"

#include "ckptfs/base/format_version.h"
#include "ckptfs/kv/tables.h"

namespace ckptfs::cluster {
namespace {

constexpr uint64_t kIsCopy = 1;

}  // namespace

std::string database_identity_key() { return key_in(kv::Table::store).take(); }

Result<DatabaseIdentity> decode_database_identity(std::string_view value) {
  WireReader in(value);
  const uint64_t version = in.varint();
  const uint64_t flags = in.varint();
  if (version > kFormatVersion || flags > kIsCopy) {
    return fail(Errc::unsupported, "the database has a newer format (version {}); upgrade ckptfs",
                version);
  }
  const auto text = [&] { return std::string(in.text()); };
  DatabaseIdentity identity{text(), in.fixed64(), flags == kIsCopy, text(),
                            text(), text(),       version};
  if (!in.finished()) return fail(Errc::corrupt, "the database's record of its store is damaged");
  return identity;
}

Result<std::optional<DatabaseIdentity>> find_database_identity(kv::Reader& reader) {
  const std::optional<std::string> value = TRY(reader.get(database_identity_key()));
  if (!value) return std::nullopt;
  return TRY(decode_database_identity(*value));
}

Status check_maker(kv::Reader& reader, uint64_t maker) {
  const std::optional<DatabaseIdentity> identity = TRY(find_database_identity(reader));
  if (identity && identity->maker == maker) return {};
  return fail(Errc::busy,
              "this machine was out of reach, and another has gone on to make the store");
}

void save_database_identity(kv::Transaction& transaction, const DatabaseIdentity& identity) {
  WireWriter out;
  out.varint(identity.version).varint(identity.is_copy ? kIsCopy : 0);
  out.text(identity.id).fixed64(identity.maker);
  out.text(identity.location).text(identity.endpoint).text(identity.region);
  transaction.put(database_identity_key(), out.take());
}

}  // namespace ckptfs::cluster
