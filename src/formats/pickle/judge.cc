#include "formats/judges.h"
#include "opcodes.h"

// Steps from opcode to opcode. Unlike pickle::Walker it keeps no stack and no objects, so it takes
// pickles of any shape in constant memory.
namespace ckptfs::formats {
namespace {

using pickle::Action;

constexpr uint8_t kProto = 0x80;
constexpr uint8_t kFrame = 0x95;
constexpr size_t kFrameHeaderSize = 9;
constexpr uint64_t kMaxUsualFrameSize = kMiB;  // Python closes a frame once it has 64 KiB.
// Frames are searched for arrays' constructors until this much is read, and then jumped over.
constexpr uint64_t kMaxSearchedSize = kMiB;
constexpr size_t kMaxKeptText = 64;
// Each piece of evidence has odds of about 2^-16 in random bytes. Random bytes that show two rarely
// go on to parse as opcodes.
constexpr int kEvidenceNeeded = 2;

// The opcodes of protocols 0 and 1 that pickle::kOpcodes lacks, or whose arguments are lines.
constexpr std::string_view kWithoutArgument = "dlo";
constexpr std::string_view kWithOneLine = "FILPSVgp";
constexpr std::string_view kWithTwoLines = "ci";

bool starts_with_proto(std::string_view bytes) {
  return bytes.size() >= 2 && bytes_of(bytes)[0] == kProto && bytes[1] >= 2 && bytes[1] <= 5;
}

bool starts_usual_frame(std::string_view bytes) {
  return bytes.size() == kFrameHeaderSize && bytes_of(bytes)[0] == kFrame &&
         little_endian(bytes, 1, 8) <= kMaxUsualFrameSize;
}

bool is_array_constructor(std::string_view name) {
  return name == "_reconstruct" || name == "_frombuffer" || name == "_reconstruct_array" ||
         name == "_load_from_bytes" || name.starts_with("_rebuild_");
}

class PickleJudge {
 public:
  PickleJudge(Reader& reader, bool may_lack_proto)
      : reader_(reader), may_lack_proto_(may_lack_proto) {}

  std::optional<Judgement> judge() {
    if (!may_start_pickle()) return std::nullopt;
    Verdict verdict = skip_pickle();
    if (verdict != Verdict::whole && evidence_ < kEvidenceNeeded) return std::nullopt;
    // Whatever follows a whole pickle may be raw bytes, so it never makes the file torn.
    while (verdict == Verdict::whole && reader_.left() > 0) {
      if (!may_start_pickle() || skip_pickle() != Verdict::whole) verdict = Verdict::unsure;
    }
    return judgement_of("pickle", verdict, holds_tensors_);
  }

 private:
  bool may_start_pickle() { return may_lack_proto_ || starts_with_proto(reader_.peek(2)); }

  Verdict skip_pickle() {
    if (starts_with_proto(reader_.peek(2))) {
      reader_.skip(2);
      ++evidence_;
      if (starts_usual_frame(reader_.peek(kFrameHeaderSize))) ++evidence_;
    }
    // A pickle starts by pushing something.
    if (ends_with_any(reader_.peek(1), {".", "p", "q", "r"})) return Verdict::unsure;
    std::optional<Verdict> verdict;
    while (!verdict) verdict = skip_opcode();
    return *verdict;
  }

  std::optional<Verdict> skip_opcode() {
    const std::string_view first = reader_.take(1);
    if (first.empty()) return Verdict::torn;
    const char code = first[0];
    const pickle::Opcode& opcode = pickle::kOpcodes[static_cast<uint8_t>(code)];
    if (opcode.action == Action::invalid || opcode.action == Action::global ||
        opcode.action == Action::decimal) {
      return skip_text_opcode(code);
    }
    const std::string_view field = reader_.take(opcode.argument_size);
    if (field.size() < opcode.argument_size) return Verdict::torn;
    const uint64_t argument = little_endian(field, 0, field.size());
    switch (opcode.action) {
      case Action::stop: return Verdict::whole;
      case Action::put: note_put(argument); break;
      case Action::stack_global: return note_global();
      case Action::text:
        note_text(argument <= kMaxKeptText ? reader_.peek(argument) : "");
        [[fallthrough]];
      case Action::bytes:
      case Action::long_integer: reader_.skip(argument); break;
      default:
        if (static_cast<uint8_t>(code) == kFrame) return enter_frame(argument);
    }
    return std::nullopt;
  }

  std::optional<Verdict> skip_text_opcode(char code) {
    if (kWithoutArgument.find(code) != kWithoutArgument.npos) return std::nullopt;
    const bool is_global = kWithTwoLines.find(code) != kWithTwoLines.npos;
    if (!is_global && kWithOneLine.find(code) == kWithOneLine.npos) return Verdict::unsure;
    if (!skip_line() || (is_global && !skip_line())) return Verdict::torn;
    if (is_global) return note_global();
    if (code == 'p' && text_.size() == 1) note_put(text_[0] - '0');
    return std::nullopt;
  }

  // False if the file ends first.
  bool skip_line() {
    const std::string_view start = reader_.peek(kMaxKeptText);
    note_text(start.substr(0, start.find('\n')));
    for (std::string_view piece; !(piece = reader_.peek_at_least(1)).empty();) {
      const size_t end = piece.find('\n');
      reader_.skip(end == piece.npos ? piece.size() : end + 1);
      if (end != piece.npos) return true;
    }
    return false;
  }

  // Leaves the reader after the frame, or at its first opcode if it has to be walked.
  std::optional<Verdict> enter_frame(uint64_t size) {
    if (reader_.bytes_read() <= kMaxSearchedSize || size == 0 || size > reader_.left()) {
      return std::nullopt;
    }
    const uint64_t start = reader_.offset();
    reader_.skip(size - 1);
    const std::string_view boundary = reader_.peek(1 + kFrameHeaderSize);
    reader_.skip(1);
    // Only a walk tells STOP from the last byte of an argument.
    if (boundary.starts_with('.')) reader_.seek(start);
    // joblib ends a frame with BUILD before each raw array, and its name may have been jumped over.
    if (boundary.starts_with('b') && !starts_usual_frame(boundary.substr(1)))
      return Verdict::unsure;
    return std::nullopt;
  }

  // The memo is filled in order, from 0 or from 1.
  void note_put(uint64_t index) {
    if (evidence_ >= kEvidenceNeeded) return;
    if (last_put_ ? index == *last_put_ + 1 : index <= 1) {
      ++evidence_;
      last_put_ = index;
    }
  }

  // A global's module may come from the memo, so any earlier mention of it counts.
  void note_text(std::string_view text) {
    text_ = text;
    names_array_module_ |=
        text.starts_with("numpy.") || text.starts_with("torch.") || text.starts_with("jax.");
  }

  std::optional<Verdict> note_global() {
    // joblib puts each array's raw bytes between two opcodes.
    const bool is_joblib = text_ == "NumpyArrayWrapper";
    holds_tensors_ |= is_joblib || (names_array_module_ && is_array_constructor(text_));
    if (!is_joblib) return std::nullopt;
    evidence_ = kEvidenceNeeded;
    return Verdict::unsure;
  }

  Reader& reader_;
  const bool may_lack_proto_;
  int evidence_ = 0;  // Counts PROTO, a first frame, and memo indices in order.
  std::optional<uint64_t> last_put_;
  std::string text_;  // The last short string or line.
  bool names_array_module_ = false;
  bool holds_tensors_ = false;
};

}  // namespace

std::optional<Judgement> judge_pickle(const FileToJudge& file, Reader& reader) {
  return PickleJudge(reader, ends_with_any(file.name, {".pkl", ".pickle"})).judge();
}

}  // namespace ckptfs::formats
