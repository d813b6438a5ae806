#include "charter.h"

#include "ckptfs/kv/tables.h"

namespace ckptfs::remote {
namespace {

constexpr uint64_t kIsCopy = 1;

}  // namespace

std::string charter_key() { return key_in(kv::Table::store).take(); }

Result<Charter> decode_charter(std::string_view value) {
  WireReader in(value);
  const uint64_t version = in.varint();
  const uint64_t flags = in.varint();
  if (version > store::kFormatVersion || flags > kIsCopy) {
    return fail(Errc::unsupported, "the database has a newer format (version {}); upgrade ckptfs",
                version);
  }
  const auto text = [&] { return std::string(in.text()); };
  Charter charter{text(), in.fixed64(), flags == kIsCopy, text(), text(), text(), version};
  if (!in.finished()) return fail(Errc::corrupt, "the database's record of its store is damaged");
  return charter;
}

Result<std::optional<Charter>> find_charter(kv::Reader& reader) {
  const std::optional<std::string> value = TRY(reader.get(charter_key()));
  if (!value) return std::nullopt;
  return TRY(decode_charter(*value));
}

Status check_maker(kv::Reader& reader, uint64_t maker) {
  const std::optional<Charter> charter = TRY(find_charter(reader));
  if (charter && charter->maker == maker) return {};
  return fail(Errc::busy,
              "this machine was out of reach, and another has gone on to make the store");
}

void save_charter(kv::Transaction& transaction, const Charter& charter) {
  WireWriter out;
  out.varint(charter.version).varint(charter.is_copy ? kIsCopy : 0);
  out.text(charter.id).fixed64(charter.maker);
  out.text(charter.location).text(charter.endpoint).text(charter.region);
  transaction.put(charter_key(), out.take());
}

}  // namespace ckptfs::remote
