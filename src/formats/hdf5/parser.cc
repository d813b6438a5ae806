#include "formats/archives/zip_records.h"
#include "formats/formats.h"

// HDF5's metadata is scattered and is written last, so it is not read. All that follows the
// signature counts as one tensor, which makes cuts fall at the same places in each save of a model.
namespace ckptfs::formats {
namespace {

constexpr std::string_view kMagic = "\x89HDF\r\n\x1a\n";
constexpr uint64_t kMaxKerasConfigSize = 8 * kMiB;

bool has_signature(Bytes head) { return text_of(head).starts_with(kMagic); }

class Hdf5Parser final : public Parser {
 public:
  Step step(Input& input, Findings& findings) override {
    input.consume(kSignatureSize);
    return take_tensor(input, findings, {.size = kToEndOfFile}) ? Step::finished : Step::unknown;
  }
};

// A zip of two JSON files and an HDF5 file. Its entries have no sizes yet when they are written, so
// the signature is searched for; JSON cannot hold it.
class KerasParser final : public Parser {
 public:
  Step step(Input& input, Findings& findings) override {
    if (!search_end_) {
      const auto name = zip::peek_name(input);
      if (!name) return Step::needs_input;
      if (*name != "metadata.json") return Step::declined;
      zip::Entry entry;
      if (const Step step = zip::read_local_header(input, entry); step != Step::advanced) {
        return step;
      }
      search_end_ = input.offset() + kMaxKerasConfigSize;
    }
    for (; input.offset() <= *search_end_; input.consume(1)) {
      const auto head = input.peek(kSignatureSize);
      if (!head) return Step::needs_input;
      if (has_signature(*head)) return Hdf5Parser().step(input, findings);
    }
    return Step::unknown;
  }

 private:
  std::optional<uint64_t> search_end_;
};

}  // namespace

const Format kHdf5{kUnjudged, {0, kMagic[0]}, has_signature, make_parser<Hdf5Parser>};
const Format kKeras{kUnjudged, {0, 'P'}, zip::starts_entry, make_parser<KerasParser>};

}  // namespace ckptfs::formats
