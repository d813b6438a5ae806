#include "pointers.h"

#include <charconv>

#include "directories.h"

namespace ckptfs::checkpoints {
namespace {

std::optional<uint64_t> as_number(std::string_view text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

// A link may lead to a file inside a checkpoint: "step-5/model.pt".
std::string target_of_link(std::string_view text) {
  while (text.starts_with("./")) text.remove_prefix(2);
  return conventions::target_in(text.starts_with('/') ? text : text.substr(0, text.find('/')));
}

}  // namespace

bool Pointer::names(const Checkpoint& checkpoint) const {
  if (target.empty() || checkpoint.temporary) return false;
  if (target == checkpoint.name || target == checkpoint.load_path) return true;
  if (const std::optional<uint64_t> step = as_number(target))
    return entry.inode.is_file() && step == checkpoint.numbering.step &&
           checkpoint.role >= conventions::Role::plain;
  return !checkpoint.directory &&
         checkpoint.any_file([&](auto& file) { return file.path == target; });
}

bool is_resumed_from(const Entry& entry) {
  return is_pointer(entry) ||
         (S_ISLNK(entry.inode.mode) && conventions::final_of(entry.name()) == entry.name() &&
          conventions::role_of(entry.name()) == conventions::Role::last);
}

Result<Pointer> read_pointer(const Context& context, const Entry& entry) {
  Pointer pointer{entry, entry.inode.symlink_target};
  const std::optional<conventions::Pointer> known = conventions::pointer_of(entry.name());
  pointer.waits_for_all_ranks = known && known->waits_for_all_ranks;
  pointer.resumes = is_resumed_from(entry);
  if (!entry.inode.is_file()) {
    pointer.target = target_of_link(pointer.text);
    return pointer;
  }
  pointer.open = entry.live && context.live.writing(entry.inode.id) != fs::Writing::no;
  const auto bytes = TRY(history::open_bytes(context.store, entry.inode));
  pointer.text = joined(TRY(bytes->read(0, Pointer::kMaxSize)));
  pointer.target = conventions::target_in(pointer.text);
  return pointer;
}

std::string text_naming(const Pointer& model, const Checkpoint& to) {
  std::string name = to.directory ? to.name : to.load_path;
  // Each rank may have a link of its own.
  const std::string series = conventions::numbering_of(model.target).series;
  for (const File& file : to.files) {
    if (!to.directory && conventions::numbering_of(file.name()).series == series)
      name = file.name();
  }
  const std::optional<conventions::Pointer> known = conventions::pointer_of(model.entry.name());
  if (model.is_torn() || (known && known->waits_for_all_ranks && model.entry.inode.is_file()))
    return known.value_or(conventions::Pointer()).text_for(name);
  if (as_number(model.target) && !as_number(name))
    name = std::to_string(to.numbering.step.value_or(0));
  std::string text = model.text;
  return text.replace(text.substr(0, text.find('\n')).rfind(model.target), model.target.size(),
                      name);
}

}  // namespace ckptfs::checkpoints
