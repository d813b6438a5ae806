#include "formats/archives/zip_records.h"
#include "formats/formats.h"
#include "storages.h"

namespace ckptfs::formats {
namespace {

constexpr uint64_t kMaxUnsizedEntrySize = kMiB;
constexpr std::string_view kStorageFolder = "data/";

// All that torch.save writes when pickling fails. Its version decides how many of them.
constexpr std::string_view kFailedSaveEntries[] = {"version", "byteorder",
                                                   ".data/serialization_id"};
constexpr uint64_t kMaxFailedSaveEntrySize = 64;

class TorchZipParser final : public Parser {
 public:
  Step step(Input& input, Findings& findings) override {
    switch (next_) {
      case Next::record: return read_record(input, findings);
      case Next::pickle: return read_pickle(input, findings);
      case Next::entry_end: return then(Next::record, zip::read_entry_end(input, entry_));
      case Next::other_data: {
        const uint64_t limit = has_pickle_ ? kMaxUnsizedEntrySize : kMaxFailedSaveEntrySize;
        return then(Next::record, zip::skip_entry(input, entry_, limit));
      }
      case Next::end_of_file: return input.peek(1) ? begin_next_zip(findings) : Step::needs_input;
    }
    return Step::unknown;
  }

 private:
  enum class Next { record, pickle, entry_end, other_data, end_of_file };

  Step then(Next next, Step step = Step::advanced) {
    if (step == Step::advanced) next_ = next;
    return step;
  }

  // A .distcp is zips end to end. Nothing says how many, so such a file is never judged.
  Step begin_next_zip(Findings& findings) {
    findings.recognised = has_pickle_ = false;
    entry_count_ = listed_count_ = 0;
    pending_.clear();
    ++zip_index_;
    return then(Next::record);
  }

  Step read_record(Input& input, Findings& findings) {
    const auto head = input.peek(zip::kSignatureWidth);
    if (!head) return Step::needs_input;
    const uint64_t signature = zip::signature_of(*head);
    // No writer puts zeros here: the file was given a length that its bytes never reached.
    if (signature == 0) return Step::finished;
    if (signature != zip::kLocalHeader) return read_trailing_record(input, signature, findings);
    if (listed_count_ > 0) return Step::unknown;
    const Step step = zip::read_local_header(input, entry_);
    return step == Step::advanced ? begin_entry(input, findings) : step;
  }

  Step begin_entry(Input& input, Findings& findings) {
    const uint64_t index = entry_count_++;
    if (index == 0) folder_ = entry_.name.substr(0, entry_.name.find('/') + 1);
    if (folder_.empty() || !entry_.name.starts_with(folder_)) return Step::unknown;
    const std::string_view name = std::string_view(entry_.name).substr(folder_.size());

    if (index == 0 && name == "data.pkl") {
      findings.recognised = zip_index_ == 0;
      has_pickle_ = true;
      walker_ = std::make_unique<pickle::Walker>();
      return then(Next::pickle);
    }
    if (!has_pickle_) {
      const bool expected = entry_.torch_padded && index < std::size(kFailedSaveEntries) &&
                            name == kFailedSaveEntries[index];
      return expected ? then(Next::other_data) : Step::unknown;
    }
    if (!name.starts_with(kStorageFolder)) return then(Next::other_data);
    return begin_storage(name.substr(kStorageFolder.size()), input, findings);
  }

  Step read_pickle(Input& input, const Findings& findings) {
    const Step step = walker_->walk(input);
    if (step != Step::finished) return step;
    auto storages = find_storages(*walker_, findings);
    walker_.reset();
    if (!storages) return Step::unknown;
    pending_ = std::move(*storages);
    return then(Next::entry_end);
  }

  Step begin_storage(std::string_view key, Input& input, Findings& findings) {
    const auto found = pending_.find(key);
    if (found == pending_.end()) return Step::unknown;
    Storage storage = std::move(pending_.extract(found).mapped());
    const uint64_t size = entry_.size.value_or(storage.size);
    if (size < storage.size) return Step::finished;
    if (size > storage.size || !input.jump(size) ||
        !describe(storage, entry_.data_offset, findings))
      return Step::unknown;
    if (size > 0) {
      if (findings.tensors.size() == kMaxTensors) return Step::unknown;
      std::string name = storage.name.empty() ? std::string(key) : std::move(storage.name);
      if (zip_index_ > 0) name = std::to_string(zip_index_) + "/" + name;
      findings.tensors.push_back({std::move(name), entry_.data_offset, size, storage.element});
    }
    return then(Next::entry_end);
  }

  Step read_trailing_record(Input& input, uint64_t signature, Findings& findings) {
    // A missing data.pkl is certain only here, since old versions of torch put it second.
    findings.recognised = zip_index_ == 0;
    const Step step = zip::skip_trailing_record(input, signature);
    if (step != Step::advanced) return step;
    if (signature == zip::kDirectoryEntry) ++listed_count_;
    if (signature != zip::kEnd) return Step::advanced;
    if (listed_count_ != entry_count_) return Step::unknown;
    if (has_pickle_ && pending_.empty()) findings.whole_size = input.offset();
    return then(Next::end_of_file);
  }

  Next next_ = Next::record;
  uint64_t zip_index_ = 0;
  zip::Entry entry_;
  std::string folder_;  // Starts every entry's name.
  uint64_t entry_count_ = 0;
  uint64_t listed_count_ = 0;  // In the central directory.
  bool has_pickle_ = false;
  std::unique_ptr<pickle::Walker> walker_;
  StoragesByKey pending_;
};

}  // namespace

const Format kTorchZip{"torch", {0, 'P'}, zip::starts_entry, make_parser<TorchZipParser>};

}  // namespace ckptfs::formats
