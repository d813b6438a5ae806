#include "formats/judges.h"

// Flax writes one map with string keys. Almost any bytes parse as msgpack, so a file counts as
// Flax's only from its first array on.
namespace ckptfs::formats {
namespace {

constexpr char kArrayExtension = 1;
constexpr char kScalarExtension = 3;  // Has the same form as an array.
constexpr uint64_t kMaxRank = 64;
constexpr uint64_t kMaxDtypeSize = 32;

enum class Type {
  invalid,
  missing,
  unsigned_integer,
  scalar,
  string,
  binary,
  extension,
  array,
  map
};

// What precedes a value's payload or its items.
struct Head {
  Type type = Type::invalid;
  uint64_t payload = 0;  // In bytes. An extension's payload starts with its type.
  uint64_t items = 0;    // A map's keys and values both count.
};

Head read_head(Reader& reader) {
  const std::string_view first = reader.take(1);
  if (first.empty()) return {Type::missing};
  const uint64_t code = bytes_of(first)[0];
  const auto counted = [&](Type type, size_t width) -> Head {
    const std::string_view field = reader.take(width);
    if (field.size() < width) return {Type::missing};
    const uint64_t count = big_endian(field);
    if (type == Type::array) return {type, 0, count};
    if (type == Type::map) return {type, 0, 2 * count};
    return {type, type == Type::extension ? 1 + count : count};
  };
  if (code <= 0x7f) return {Type::unsigned_integer};
  if (code <= 0x8f) return {Type::map, 0, 2 * (code - 0x80)};
  if (code <= 0x9f) return {Type::array, 0, code - 0x90};
  if (code <= 0xbf) return {Type::string, code - 0xa0};
  if (code == 0xc1) return {Type::invalid};
  if (code <= 0xc3) return {Type::scalar};
  if (code <= 0xc6) return counted(Type::binary, 1U << (code - 0xc4));
  if (code <= 0xc9) return counted(Type::extension, 1U << (code - 0xc7));
  if (code <= 0xcb) return {Type::scalar, 4U << (code - 0xca)};
  if (code <= 0xcf) return {Type::unsigned_integer, 1U << (code - 0xcc)};
  if (code <= 0xd3) return {Type::scalar, 1U << (code - 0xd0)};
  if (code <= 0xd8) return {Type::extension, 1 + (1U << (code - 0xd4))};
  if (code <= 0xdb) return counted(Type::string, 1U << (code - 0xd9));
  if (code <= 0xdd) return counted(Type::array, 2U << (code - 0xdc));
  if (code <= 0xdf) return counted(Type::map, 2U << (code - 0xde));
  return {Type::scalar};
}

// Whether [shape, dtype's name, bytes] comes next, and would end at `end`.
bool is_array(Reader& reader, uint64_t end) {
  if (reader.take(1) != "\x93") return false;
  const Head shape = read_head(reader);
  if (shape.type != Type::array || shape.items > kMaxRank) return false;
  for (uint64_t i = 0; i < shape.items; ++i) {
    const Head length = read_head(reader);
    if (length.type != Type::unsigned_integer) return false;
    reader.skip(length.payload);
  }
  const Head dtype = read_head(reader);
  if (dtype.type != Type::string || dtype.payload > kMaxDtypeSize) return false;
  reader.skip(dtype.payload);
  const Head bytes = read_head(reader);
  return bytes.type == Type::binary && reader.offset() + bytes.payload == end;
}

class MsgpackJudge {
 public:
  explicit MsgpackJudge(Reader& reader) : reader_(reader) {}

  std::optional<Judgement> judge() {
    const Head root = read_head(reader_);
    if (root.type != Type::map) return std::nullopt;
    Verdict verdict = Verdict::whole;
    for (uint64_t item = 0; item < root.items && verdict == Verdict::whole; ++item) {
      verdict = skip_value(/*is_key=*/item % 2 == 0);
    }
    if (!is_flax_) return std::nullopt;
    if (verdict == Verdict::whole && reader_.left() > 0) verdict = Verdict::unsure;
    return judgement_of("flax-msgpack", verdict, holds_tensors_);
  }

 private:
  // Needs no stack: one count of the remaining values serves for any depth.
  Verdict skip_value(bool is_key) {
    for (uint64_t awaited = 1; awaited > 0; --awaited) {
      const Head head = read_head(reader_);
      if (head.type == Type::missing) return Verdict::torn;
      if (head.type == Type::invalid || (is_key && head.type != Type::string)) {
        return Verdict::unsure;
      }
      if (head.type == Type::extension && !holds_tensors_) note_extension(head.payload);
      if (!reader_.skip(head.payload)) return Verdict::torn;
      awaited += head.items;
    }
    return Verdict::whole;
  }

  void note_extension(uint64_t size) {
    const uint64_t start = reader_.offset();
    const std::string_view kind = reader_.take(1);
    const bool is_tensor = kind.starts_with(kArrayExtension);
    if ((is_tensor || kind.starts_with(kScalarExtension)) && is_array(reader_, start + size)) {
      is_flax_ = true;
      holds_tensors_ = is_tensor;
    }
    reader_.seek(start);
  }

  Reader& reader_;
  bool is_flax_ = false;
  bool holds_tensors_ = false;
};

}  // namespace

std::optional<Judgement> judge_msgpack(const FileToJudge& /*file*/, Reader& reader) {
  return MsgpackJudge(reader).judge();
}

}  // namespace ckptfs::formats
