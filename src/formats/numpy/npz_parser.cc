#include "formats/archives/zip_records.h"
#include "formats/formats.h"
#include "npy_parser.h"

// A zip of .npy files. Sizes in its local headers are ignored: Python writes zeros there, and comes
// back to mend them after the entry's bytes.
namespace ckptfs::formats {
namespace {

constexpr std::string_view kExtension = ".npy";

class NpzParser final : public Parser {
 public:
  Step step(Input& input, Findings& findings) override {
    switch (next_) {
      case Next::first_name: {
        const auto name = zip::peek_name(input);
        if (!name) return Step::needs_input;
        return name->ends_with(kExtension) ? then(Next::record) : Step::declined;
      }
      case Next::record: return read_record(input);
      case Next::array: {
        const Step step = array_.step(input, findings);
        if (step != Step::finished) return step;
        return then(entry_.size ? Next::record : Next::descriptor);
      }
      case Next::descriptor: {
        const Step step = zip::read_entry_end(input, entry_);
        return step == Step::advanced ? then(Next::record) : step;
      }
    }
    return Step::unknown;
  }

 private:
  enum class Next { first_name, record, array, descriptor };

  Step then(Next next) {
    next_ = next;
    return Step::advanced;
  }

  Step read_record(Input& input) {
    const auto head = input.peek(zip::kSignatureWidth);
    if (!head) return Step::needs_input;
    if (zip::signature_of(*head) == zip::kDirectoryEntry) return Step::finished;
    if (!zip::starts_entry(*head)) return Step::unknown;
    const Step step = zip::read_local_header(input, entry_);
    if (step != Step::advanced) return step;
    if (!entry_.name.ends_with(kExtension)) return Step::unknown;
    array_ = NpyParser(entry_.name.substr(0, entry_.name.size() - kExtension.size()));
    return then(Next::array);
  }

  Next next_ = Next::first_name;
  zip::Entry entry_;
  NpyParser array_;
};

}  // namespace

const Format kNpz{kUnjudged, {0, 'P'}, zip::starts_entry, make_parser<NpzParser>};

}  // namespace ckptfs::formats
