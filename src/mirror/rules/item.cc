#include "item.h"

#include "ckptfs/conventions/names.h"
#include "mirror/save_names.h"
#include "rounds.h"

namespace ckptfs::mirror {
namespace {

// A file that is rewritten all the time is tried this often.
constexpr std::chrono::seconds kLongestDelay{10};
// A file that keeps changing is read at no more than this rate.
constexpr uint64_t kRereadBytesPerSecond = 16 * kMiB;

// A model's file keeps nearly its size from one save to the next.
bool is_much_smaller(uint64_t size, uint64_t usual) {
  return usual >= kMiB && size < usual - usual / 64;
}

}  // namespace

bool Item::has_tensors() const {
  if (change.has_tensors || (stored != nullptr && stored->has_tensors)) return true;
  if (!is_named_for_tensors(path)) return false;
  const auto& judged = change.judged;
  return !judged || judged->format == "pickle" ||
         (conventions::vouches_for_tensors(name_of(path)) && !judged->is_text) ||
         (change.file && change.file->size == 0 && conventions::vouches_for_tensors(name_of(path)));
}

bool Item::is_torn(Stage stage) const {
  if (!change.file) return false;
  if (is_half_written) return true;
  if (change.judged && !change.judged->format.empty()) return !change.judged->whole;
  const std::string_view name = name_of(path);
  const bool needs_bytes = (has_tensors() && !conventions::may_be_empty(name)) ||
                           conventions::describes_a_save(name) ||
                           conventions::kind_of(name) == conventions::Kind::pointer;
  if (change.file->size == 0 && needs_bytes) return true;
  if (may_be_cut(stage) && has_tensors() && stored_file) return change.file->size != usual_size;
  if (has_tensors() && is_much_smaller(change.file->size, usual_size)) {
    if (stage == Stage::abandoned || change.failed_within(kPatience)) return true;
    // An exception closes the file, and its process may take a while to end.
    if (stored_file && change.writes.size() == 1 &&
        (stage == Stage::running || is_cut_off(stage))) {
      if (!change.writer || change.has_writer_that(JobWriter::End::unknown)) return true;
      if (change.has_writer_that(JobWriter::End::none)) return quiet() < kPatience;
    }
  }
  const bool is_recent = stage == Stage::abandoned || change.failed_within(kRest);
  return is_cut_off(stage) && is_recent && !is_log(path) && has_shrunk() &&
         conventions::kind_of(name) != conventions::Kind::pointer;
}

Verdict judge_small_file(const Item& item, Stage stage) {
  const Change& change = item.change;
  const auto take_if = [](bool is_due) { return is_due ? Verdict::take : Verdict::withhold; };
  if (!change.was_looked_at || (stage == Stage::running && now() < change.not_before))
    return Verdict::withhold;
  const bool has_shrunk = item.has_shrunk();
  if (stage != Stage::running)
    return take_if(!is_cut_off(stage) || !has_shrunk || !item.is_torn(stage));
  if (!change.file || !change.file->is_file()) return take_if(item.quiet() >= kQuiet);
  const auto age = now() - change.first;
  if (is_log(item.path)) return take_if(age >= kRest);
  const std::chrono::seconds reading(change.file->size / kRereadBytesPerSecond);
  if (item.stored_file && age < reading) return Verdict::withhold;
  if (change.is_open) return take_if(item.quiet() >= (has_shrunk ? kPatience : kRest));
  if (item.is_torn(stage)) return take_if(item.quiet() >= kLongestDelay);
  return take_if((change.judged && item.quiet() >= kQuiet) || age >= kLongestDelay);
}

}  // namespace ckptfs::mirror
