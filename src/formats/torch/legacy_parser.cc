#include "legacy_parser.h"

#include <deque>

#include "formats/formats.h"
#include "storages.h"

// Five pickles: a magic number, a version, facts about the writer, the saved object, and a list of
// storage keys. Then, for each key in that order, a count of items and the storage's bytes.
namespace ckptfs::formats {
namespace {

using namespace std::string_view_literals;
using pickle::Kind;

// The first pickle after its PROTO opcode. From protocol 4 on it is in a frame.
constexpr std::string_view kFramedMagic =
    "\x95\x0d\0\0\0\0\0\0\0\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19."sv;
constexpr std::string_view kMagic = kFramedMagic.substr(9);
// Protocol 1 has no PROTO opcode, and spells the number out.
constexpr std::string_view kDecimalMagic = "L119547037146038801333356L\n.";
constexpr size_t kProtoSize = 2;
constexpr int64_t kVersion = 1001;
constexpr size_t kCountSize = 8;

std::string_view magic_for(uint8_t protocol) { return protocol < 4 ? kMagic : kFramedMagic; }

// The size of the first pickle, given its first kProtoSize bytes.
size_t magic_size(Bytes start) {
  return start[0] == kDecimalMagic[0] ? kDecimalMagic.size()
                                      : kProtoSize + magic_for(start[1]).size();
}

class TorchLegacyParser final : public Parser {
 public:
  Step step(Input& input, Findings& findings) override {
    findings.recognised = true;
    switch (next_) {
      case Next::magic: return read_magic(input);
      case Next::storage: return read_storage(input, findings);
      // Bytes after the end may be a second save to the same stream, which is a good file.
      case Next::end_of_file: return input.peek(1) ? Step::unknown : Step::needs_input;
      default: return read_pickle(input, findings);
    }
  }

 private:
  enum class Next { magic, version, writer, object, keys, storage, end_of_file };

  Step then(Next next, bool understood = true) {
    next_ = next;
    return understood ? Step::advanced : Step::unknown;
  }

  // The walker keeps no integer this long, and a signature is too short for the framed one.
  Step read_magic(Input& input) {
    const auto proto = input.peek(kProtoSize);
    if (!proto) return Step::needs_input;
    const auto all = input.peek(magic_size(*proto));
    if (!all) return Step::needs_input;
    if (!starts_as_legacy_torch(text_of(*all))) return Step::unknown;
    input.consume(all->size());
    return then(Next::version);
  }

  Step read_pickle(Input& input, const Findings& findings) {
    if (!walker_) walker_ = std::make_unique<pickle::Walker>();
    const Step step = walker_->walk(input);
    if (step != Step::finished) return step;
    const auto walker = std::move(walker_);
    const pickle::Value root = walker->root();
    switch (next_) {
      case Next::version:
        return then(Next::writer, root.kind() == Kind::integer && root.number() == kVersion);
      case Next::writer: return then(Next::object, root.kind() == Kind::collection);
      case Next::object: return then(Next::keys, take_storages(*walker, findings));
      default: return then(Next::storage, order_storages(walker->graph(), root));
    }
  }

  bool take_storages(const pickle::Walker& walker, const Findings& findings) {
    auto storages = find_storages(walker, findings);
    if (!storages) return false;
    unordered_ = std::move(*storages);
    return true;
  }

  // False unless `keys` lists each of the object's storages exactly once.
  bool order_storages(const pickle::Graph& graph, pickle::Value keys) {
    if (keys.kind() != Kind::collection) return false;
    for (const auto* link = graph.first(keys); link != nullptr; link = graph.next(*link)) {
      const auto found = unordered_.find(graph.text(link->target));
      if (link->role != pickle::Role::item || found == unordered_.end()) return false;
      if (found->second.name.empty()) found->second.name = found->first;
      pending_.push_back(std::move(unordered_.extract(found).mapped()));
    }
    return unordered_.empty();
  }

  Step read_storage(Input& input, Findings& findings) {
    if (!findings.divisible) {
      findings.divisible = {.offset = input.offset()};
      for (const Storage& storage : pending_) findings.divisible->size += kCountSize + storage.size;
    }
    if (pending_.empty()) {
      findings.whole_size = input.offset();
      return then(Next::end_of_file);
    }
    const auto count = input.peek(kCountSize);
    if (!count) return Step::needs_input;
    Storage& storage = pending_.front();
    if (little_endian(*count, 0, kCountSize) != storage.item_count) return Step::unknown;
    input.consume(kCountSize);
    const uint64_t offset = input.offset();
    if (!input.jump(storage.size) || !describe(storage, offset, findings)) return Step::unknown;
    if (storage.size > 0) {
      findings.tensors.push_back({std::move(storage.name), offset, storage.size, storage.element});
    }
    pending_.pop_front();
    return Step::advanced;
  }

  Next next_ = Next::magic;
  std::unique_ptr<pickle::Walker> walker_;
  StoragesByKey unordered_;
  std::deque<Storage> pending_;  // In the file's order; at most kMaxTensors.
};

bool has_signature(Bytes head) {
  if (head[0] != 0x80 || head[1] < 2 || head[1] > 5) return false;
  const std::string_view start = magic_for(head[1]).substr(0, kSignatureSize - kProtoSize);
  return text_of(head).substr(kProtoSize).starts_with(start);
}

bool has_decimal_signature(Bytes head) { return kDecimalMagic.starts_with(text_of(head)); }

}  // namespace

bool starts_as_legacy_torch(std::string_view start) {
  if (start.size() < kProtoSize || start[0] != '\x80') return start.starts_with(kDecimalMagic);
  return start.substr(kProtoSize).starts_with(magic_for(start[1]));
}

const Format kTorchLegacy{
    "torch-legacy", {0, '\x80'}, has_signature, make_parser<TorchLegacyParser>};
const Format kTorchLegacyProtocol1{
    "torch-legacy", {0, kDecimalMagic[0]}, has_decimal_signature, make_parser<TorchLegacyParser>};

}  // namespace ckptfs::formats
