#include "thin_plan.h"

#include <filesystem>
#include <ranges>

#include "checkpoints/survey/directories.h"
#include "ckptfs/base/text.h"
#include "ckptfs/base/units.h"
#include "ckptfs/checkpoints/best.h"
#include "ckptfs/conventions/weights.h"
#include "stats.h"

namespace ckptfs::checkpoints {
namespace {

// Adam with a master copy is 12 times the size of 8-bit weights. Where less than this would be
// left, the optimizer's files are what holds the weights, as with DeepSpeed's third stage.
constexpr uint64_t kMostOptimizerShare = 16;
constexpr std::string_view kHoldsWeights = "its optimizer's files seem to hold weights too";

// Whether the path, from the run's directory, is of the checkpoint or of a part of it.
bool leads_to(const std::string& path, const Checkpoint& one) {
  return path == one.load_path || (one.directory && is_within(path, one.name)) ||
         one.any_file([&](const File& file) { return file.path == path; });
}

class Planner {
 public:
  Planner(const Context& context, const history::RequestContext& command, const Survey& survey,
          const ThinOptions& options)
      : context_(context),
        command_(command),
        access_(command.access),
        survey_(survey),
        options_(options) {}

  Result<std::vector<ThinStep>> run(const Entry& directory) {
    const std::vector<const Checkpoint*> all = survey_.checkpoints();
    for (const std::string& path : options_.keep) {
      if (std::ranges::none_of(all,
                               [&](auto* one) { return !one->removed && leads_to(path, *one); }))
        return fail(Errc::not_found, "{} is none of that directory's checkpoints", printable(path));
    }
    run_ = directory.inode.id;
    TRY(find_links(directory, 1));
    TRY(find_links(TRY(history::live_entry(context_.engine, directory.inode.place.directory)), 0));
    for (const Series& series : survey_.series) {
      const Checkpoint* const newest = series.newest_complete();
      for (const File& file :
           newest != nullptr ? std::span(newest->files) : std::span<const File>()) {
        if (file.inode().is_file() && access_.require_readable(context_.engine, file.entry, ""))
          states_ += TRY(state_in(context_.store, file.path, file.inode()));
      }
    }
    std::vector<ThinStep> steps;
    for (const Series& series : survey_.series) {
      find_last(series);
      TRY(find_last_finite(series));
      for (const Checkpoint& one : series.checkpoints) {
        if (one.removed) continue;
        steps.push_back({&one, why_kept(one, series.newest_complete())});
        if (steps.back().why_kept.empty()) choose_files(steps.back());
        if (options_.weights_only && TRY(would_lose_weights(steps.back())))
          steps.back() = {&one, std::string(kHoldsWeights)};
      }
    }
    return steps;
  }

 private:
  // Links beside the run, in it, and in its directories.
  Status find_links(const Entry& directory, int depth) {
    if (!directory.live || !access_.require_readable(context_.engine, directory, "")) return {};
    for (const Entry& entry : TRY(history::children_of(context_.engine, directory))) {
      if (entry.is_directory() && depth > 0) TRY(find_links(entry, depth - 1));
      for (const std::filesystem::path& name : std::filesystem::path(entry.inode.symlink_target))
        linked_.insert(name);
      if (directory.inode.id == run_) TRY(read_if_it_may_point(entry));
    }
    return {};
  }

  // Such as "best_checkpoint.txt", which no job resumes from.
  Status read_if_it_may_point(const Entry& entry) {
    if (!entry.inode.is_file() || entry.inode.size > Pointer::kMaxSize || is_pointer(entry) ||
        !conventions::suggests_checkpoint(entry.name()) ||
        !access_.require_readable(context_.engine, entry, ""))
      return {};
    const std::string text = TRY(read_pointer(context_, entry)).text;
    for (size_t begin = 0, end = 0; end != text.npos; begin = end + 1) {
      end = text.find_first_of("/\"', \t\r\n", begin);
      linked_.insert(text.substr(begin, end - begin));
    }
    return {};
  }

  // A run that has diverged can only go on from before that.
  Status find_last_finite(const Series& series) {
    for (const Checkpoint& one : series.checkpoints | std::views::reverse) {
      if (one.state != State::complete || series.checkpoints.size() == 1) continue;
      last_finite_ = &one;
      if (!TRY(SeriesStats(context_, command_).next(one, /*weights_only=*/true)).has_diverged)
        return {};
    }
    last_finite_ = nullptr;
    return {};
  }

  Result<bool> would_lose_weights(const ThinStep& step) const {
    if (step.files.empty()) return false;
    std::set<std::string> going;
    for (const File* file : step.files) going.insert(step.checkpoint->inner_path(*file));
    const tensors::Catalog catalog =
        TRY(SeriesStats(context_, command_).catalog_of(*step.checkpoint));
    bool is_partitioned = false, is_gathered = false;
    for (const tensors::Tensor& tensor : catalog.tensors) {
      const std::string& path = catalog.sources[tensor.pieces[0].source].path;
      if (going.contains(path) && conventions::is_parameter(tensor.name)) return true;
      is_partitioned = is_partitioned || conventions::is_partitioned_weight(tensor.name);
      is_gathered = is_gathered || (tensor.is_weight && !going.contains(path) &&
                                    !path.ends_with("model_states.pt"));
    }
    return is_partitioned && !is_gathered;
  }

  // By number and by time, which differ after a fresh start or where names are used in turn.
  void find_last(const Series& series) {
    std::vector<const Checkpoint*> complete;
    for (const Checkpoint& one : series.checkpoints | std::views::reverse) {
      if (one.state == State::complete) complete.push_back(&one);
    }
    const size_t count =
        std::min<size_t>(complete.size(), std::max<uint64_t>(options_.keep_last, 1));
    last_ = {complete.begin(), complete.begin() + static_cast<ptrdiff_t>(count)};
    // Copies are made in any order.
    std::erase_if(complete, [](auto* one) { return !one->any_file(&File::has_own_times); });
    if (!complete.empty()) last_.insert(std::ranges::max(complete, {}, &Checkpoint::modified));
  }

  std::string why_kept(const Checkpoint& one, const Checkpoint* newest) const {
    if (&one == newest) return "it is the newest complete one";
    if (one.state == State::saving || one.any_file(&File::open)) return "it is being written";
    if (one.state == State::doubtful) return "it is doubtful";
    if (newest == nullptr || &one > newest) return "no later one is complete";
    if (&one == last_finite_) return "it is the newest whose weights are finite";
    if (last_.contains(&one)) return "it is one of the last";
    if (std::ranges::any_of(options_.keep, [&](auto& path) { return leads_to(path, one); }))
      return "--keep names it";
    const std::optional<uint64_t> step = info_of(one, "").step;
    if (options_.keep_every > 0 && step.value_or(0) % options_.keep_every == 0)
      return step ? fmt::format("its step is a multiple of {}", options_.keep_every)
                  : "it has no step";
    if (std::ranges::any_of(survey_.pointers, [&](auto& pointer) { return pointer.names(one); }) ||
        linked_.contains(one.load_path) ||
        one.any_file([&](const File& file) { return linked_.contains(file.path); }))
      return "a pointer or a link names it";
    if (mentions(states_, one.load_path) ||
        one.any_file([&](const File& file) { return mentions(states_, file.path); }))
      return "the trainer's state names it";
    const std::string& name = one.directory ? one.name : one.load_path;
    if ((one.directory && !one.owns_directory) ||
        !(conventions::is_numbered_name(conventions::final_of(name)) ||
          (!one.directory && share_a_process(one, *newest))))
      return "it may be another run's";
    return "";
  }

  void choose_files(ThinStep& step) const {
    const Checkpoint& one = *step.checkpoint;
    uint64_t going = 0, staying = 0;
    for (const File& file : one.files) {
      const std::string inner = one.inner_path(file);
      if (inner.starts_with("../") && file.tensors) continue;  // The saves share it.
      const std::string top = inner.substr(0, inner.find('/'));
      const bool is_in_its_folder = top != inner && conventions::is_optimizer_path(top);
      if (options_.weights_only && !is_in_its_folder &&
          !(file.tensors && conventions::is_optimizer_path(inner))) {
        staying += file.tensors ? file.inode().size : 0;
        continue;
      }
      going += file.inode().size;
      step.files.push_back(&file);
      const bool goes_with_all =
          !options_.weights_only && one.directory && !inner.starts_with("../");
      step.paths.insert(goes_with_all      ? one.name
                        : is_in_its_folder ? history::join_path(one.name, top)
                                           : file.path);
    }
    if (!options_.weights_only) {
      if (one.directory) step.paths.insert(one.name);
    } else if (one.state != State::complete) {
      step = {&one, fmt::format("it is {}", describe(one.state))};
    } else if (step.files.empty()) {
      step = {&one, "its optimizer has no file of its own"};
    } else if (staying * kMostOptimizerShare < going) {
      step = {&one, std::string(kHoldsWeights)};
    }
  }

  const Context& context_;
  const history::RequestContext& command_;
  const history::Access& access_;
  const Survey& survey_;
  const ThinOptions& options_;
  std::set<std::string> linked_;  // Each name in the links' targets.
  std::string states_;
  std::set<const Checkpoint*> last_;
  const Checkpoint* last_finite_ = nullptr;
  InodeId run_;
};

}  // namespace

Result<std::vector<ThinStep>> plan_thinning(const Context& context,
                                            const history::RequestContext& command,
                                            const Entry& directory, const Survey& survey,
                                            const ThinOptions& options) {
  return Planner(context, command, survey, options).run(directory);
}

}  // namespace ckptfs::checkpoints
