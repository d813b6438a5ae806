#include "ckptfs/formats/scanner.h"

#include <exception>
#include <utility>

#include "formats.h"

namespace ckptfs::formats {
namespace {

constexpr uint64_t kMaxShift = kKiB;

// Every format's signature byte, in a lookup table for each offset.
class SignatureFilter {
 public:
  SignatureFilter() {
    for (const Format* format : kFormats) {
      const auto [offset, byte] = format->signature_byte;
      auto table = std::ranges::find(tables_, offset, &Table::offset);
      if (table == tables_.end()) table = tables_.insert(table, {offset});
      table->matches[static_cast<uint8_t>(byte)] = true;
    }
  }

  // How many leading bytes, up to `most`, surely start no signature.
  size_t skippable(Bytes bytes, size_t most) const {
    most = std::min(most, bytes.size() - std::min(bytes.size(), kSignatureSize));
    for (const Table& table : tables_) {
      size_t at = 0;
      while (at < most && !table.matches[bytes[at + table.offset]]) ++at;
      most = at;
    }
    return most;
  }

 private:
  struct Table {
    size_t offset;
    std::array<bool, 256> matches{};
  };
  std::vector<Table> tables_;
};

}  // namespace

struct Scanner::State {
  Input input;
  Findings findings;
  const Format* format = nullptr;
  std::unique_ptr<Parser> parser;
  size_t formats_tried = 0;  // At the input's offset.
  bool shifted = false;
  bool done = false;

  // The first signature decides, so that a later entry of a foreign zip is not taken for a file.
  Step find_signature() {
    static const SignatureFilter filter;
    for (; input.offset() <= kMaxShift; input.consume(1), formats_tried = 0) {
      if (formats_tried == 0)
        input.consume(filter.skippable(input.available(), kMaxShift - input.offset()));
      const auto head = input.peek(kSignatureSize);
      if (!head) return Step::needs_input;
      for (size_t index = 0; index < kFormats.size(); ++index) {
        const Format* candidate = kFormats[index];
        const auto [offset, byte] = candidate->signature_byte;
        if (text_of(*head)[offset] != byte) continue;
        if (index < formats_tried || !candidate->has_signature(*head)) continue;
        formats_tried = index + 1;
        format = candidate;
        parser = candidate->make_parser();
        shifted = input.offset() > 0;
        return Step::advanced;
      }
    }
    return Step::unknown;
  }

  Step read_piece() {
    try {
      Step step = parser ? Step::advanced : find_signature();
      while (step == Step::advanced) {
        step = parser->step(input, findings);
        if (step != Step::declined) continue;
        parser.reset();
        step = find_signature();
      }
      return step;
    } catch (const std::exception&) {
      // The scan is only a hint, so running out of memory must not fail a write.
      return Step::unknown;
    }
  }
};

Scanner::Scanner() : state_(std::make_unique<State>()) {}
Scanner::Scanner(Scanner&&) noexcept = default;
Scanner& Scanner::operator=(Scanner&&) noexcept = default;
Scanner::~Scanner() = default;

Scanner Scanner::describing() {
  Scanner scanner;
  scanner.state_->findings.views.emplace();
  return scanner;
}

std::optional<std::vector<View>> Scanner::take_views() {
  Findings& findings = state_->findings;
  const bool are_read = findings.recognised || (findings.views && !findings.views->empty());
  return are_read ? std::exchange(findings.views, std::nullopt) : std::nullopt;
}

bool Scanner::done() const { return state_->done; }

uint64_t Scanner::position() const { return state_->input.wanted(); }

void Scanner::feed(Bytes bytes) {
  state_->input.supply(bytes);
  if (state_->done) return;
  const Step step = state_->read_piece();
  if (step == Step::needs_input) return;
  if (step == Step::unknown) {
    state_->findings.recognised = state_->findings.named = false;
    state_->findings.views.reset();
  }
  state_->done = true;
  state_->parser.reset();
  state_->input.release_memory();
}

uint64_t Scanner::memory() const {
  // What a parser builds from a pickle is several times as large as that.
  constexpr uint64_t kParserFactor = 8;
  constexpr uint64_t kTypicalName = 64;
  const Input& input = state_->input;
  return input.carried_bytes() + (state_->parser ? kParserFactor * input.consumed_bytes() : 0) +
         tensors().capacity() * (sizeof(Tensor) + kTypicalName);
}

void Scanner::give_up() {
  state_->done = true;
  state_->parser.reset();
  state_->input.release_memory();
  state_->findings.named = false;
  state_->findings.tensors = std::vector<Tensor>();
}

std::string_view Scanner::format() const {
  return state_->findings.recognised && !state_->shifted ? state_->format->name : "";
}

bool Scanner::is_unjudged() const {
  if (!format().empty()) return false;
  // A parser that has consumed nothing may still leave the file to another format.
  return state_->done || state_->shifted || !tensors().empty() ||
         (state_->parser && state_->format->name == kUnjudged && state_->input.offset() > 0);
}

bool Scanner::names_tensors() const { return !format().empty() || state_->findings.named; }

const std::vector<Tensor>& Scanner::tensors() const { return state_->findings.tensors; }

bool Scanner::whole(uint64_t file_size) const {
  return !format().empty() && state_->findings.whole_size == file_size;
}

std::optional<bool> Scanner::whole_share(uint64_t file_size, uint64_t writers) const {
  const std::optional<Findings::Divisible>& all = state_->findings.divisible;
  if (!all || state_->shifted || writers == 0) return std::nullopt;
  if (file_size < all->offset) return false;
  const uint64_t share = file_size - all->offset;
  const uint64_t least = all->size / writers;
  return share == least || (share == least + 1 && all->size % writers != 0);
}

}  // namespace ckptfs::formats
