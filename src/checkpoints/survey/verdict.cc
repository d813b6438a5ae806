#include "verdict.h"

#include "shape.h"

namespace ckptfs::checkpoints {
namespace {

using End = Writer::End;
using Part = File::Part;

conventions::Listing listing_of(const Checkpoint& checkpoint) {
  const std::string& name = checkpoint.directory ? checkpoint.directory->name() : checkpoint.name;
  conventions::Listing listing{conventions::final_of(name), checkpoint.directory.has_value()};
  for (const File& file : checkpoint.files) {
    if (file.temporary || (file.tensors && file.part == Part::none)) continue;
    listing.files[checkpoint.inner_path(file)] = {file.inode().size, file.written(),
                                                  file.inode().overwrote};
  }
  return listing;
}

// Twice the longest pause between the files of `earlier`, but at least kSoonSeconds.
double patience_after(const Checkpoint* earlier) {
  if (earlier == nullptr) return kSoonSeconds;
  std::vector<std::pair<Timestamp, Timestamp>> spans;
  for (const File& file : earlier->files) {
    if (file.is_member() && is_process(file.writer()))
      spans.emplace_back(file.begun(), file.written());
  }
  std::ranges::sort(spans);
  double patience = kSoonSeconds;
  for (size_t i = 1; i < spans.size(); ++i) {
    patience = std::max(patience, 2 * seconds_between(spans[i - 1].second, spans[i].first));
    spans[i].second = std::max(spans[i].second, spans[i - 1].second);
  }
  return patience;
}

bool share_a_writer(const Checkpoint& one, const Checkpoint& other) {
  std::set<WriterId> writers;
  for (const File& file : one.files) writers.insert(file.writer());
  return other.any_file([&](const File& file) { return writers.contains(file.writer()); });
}

class Judge {
 public:
  Judge(Checkpoint& checkpoint, const Neighbours& neighbours, Writers& writers)
      : it_(checkpoint),
        neighbours_(neighbours),
        writers_(writers),
        earlier_(neighbours.own != nullptr ? &neighbours.own->checkpoint : neighbours.previous),
        signs_(conventions::classify(listing_of(checkpoint))),
        patience_(patience_after(earlier_)) {}

  Status run() {
    const File* lost = lost_member();
    if (lost == nullptr) lost = TRY(advanced_counter());
    TRY(lost != nullptr ? weigh_remover() : weigh_writers());
    if (lost == nullptr && !it_.confirmed) compare_with_earlier();
    it_.recognised = !signs_.framework.empty() || earlier_ != nullptr || has_stale_files();
    const auto in_use = [](const File& file) { return file.open && file.part != Part::none; };
    if (const File* open = find(in_use)) {
      set(State::saving, open->path + " is being written");
    } else if (it_.is_thinned()) {
      set(State::thinned, "only its weights were kept");
    } else if (lost != nullptr) {
      judge_removal(*lost);
    } else if (!judge_torn_files() && !judge_signs() && !judge_shortfall() &&
               !judge_after_thinning()) {
      judge_first_save();
    }
    const File* damaged =
        find([](const File& file) { return file.is_member() && file.state.damaged; });
    if (damaged != nullptr && it_.state != State::saving && it_.state != State::unfinished) {
      it_.unproven = it_.only_smaller = false;
      set(State::damaged, damaged->path + " has bytes that are lost; see ckptfs check");
    }
    return {};
  }

 private:
  template <class Test>
  const File* find(const Test& test) const {
    const auto found = std::ranges::find_if(it_.files, test);
    return found == it_.files.end() ? nullptr : &*found;
  }

  bool set(State state, std::string reason) {
    it_.state = state;
    it_.reason = std::move(reason);
    return true;
  }

  bool has_stale_files() const {
    return it_.any_file([](auto& file) { return file.part == Part::stale; });
  }
  bool has_tensor_members() const {
    return it_.any_file([](auto& file) { return file.is_member() && file.tensors; });
  }
  bool lives() const { return !it_.living_writers.empty(); }

  // A member of the recorded save that has been removed, if no new save has begun here. Weights
  // first.
  const File* lost_member() const {
    if (neighbours_.own == nullptr) return nullptr;
    const Timestamp until = neighbours_.own->record.until;
    std::set<std::string_view> present;
    for (const File& file : it_.files) {
      if (file.is_member() && file.tensors && file.origin().save == 0 &&
          file.origin().written > until)
        return nullptr;
      present.insert(file.path);
    }
    const File* lost = nullptr;
    for (const File& file : earlier_->files) {
      if (!file.is_member() || present.contains(file.path)) continue;
      if (lost == nullptr || is_weights(*earlier_, file)) lost = &file;
    }
    return lost;
  }

  // A small file such as "state.json" that saves write first, and that a failed one has changed.
  Result<const File*> advanced_counter() const {
    if (neighbours_.own == nullptr || !it_.confirmed ||
        TRY(writers_.find(neighbours_.own->record.changer)).end != End::failure)
      return nullptr;
    for (const File& then : earlier_->files) {
      if (!neighbours_.own->is_counter(then)) continue;
      const auto is_new = [&](const File& now) {
        return now.path == then.path && now.origin().save == 0;
      };
      if (it_.any_file(is_new)) return &then;
    }
    return nullptr;
  }

  static bool is_weights(const Checkpoint& checkpoint, const File& file) {
    const std::string path = checkpoint.inner_path(file);
    return file.tensors && !conventions::is_companion_name(file.name()) &&
           !conventions::is_companion_name(path.substr(0, path.find('/')));
  }

  Status weigh_remover() {
    const SaveRecord& record = neighbours_.own->record;
    own_writers_ = {record.changer};
    begun_ = written_ = record.changed;
    return weigh_ends();
  }

  // Temporary files count here, since a save may not have got as far as renaming them.
  Status weigh_writers() {
    begun_ = it_.begun();
    written_ = it_.written();
    for (const File& file : it_.files) {
      const bool staged = file.temporary && file.begun() >= begun_ && !it_.confirmed;
      if (file.is_member() || staged) own_writers_.insert(file.writer());
      if (staged) written_ = std::max(written_, file.written());
      copied_ = copied_ || file.kind == Kind::download;
      // Format 1 files have neither writers nor write times, and their writers are all gone.
      unseen_ = unseen_ || (file.is_member() && !file.writer() && file.has_own_times());
    }
    if (own_writers_.empty() && it_.directory)
      own_writers_.insert(it_.directory->inode.origin.writer);
    copied_ = copied_ || own_writers_.contains(kFileTool);
    return weigh_ends();
  }

  // A rank may die, or live, before it has begun. So the last save's writers count too.
  Status weigh_ends() {
    it_.writers = own_writers_;
    for (const Checkpoint* save : {earlier_, static_cast<const Checkpoint*>(&it_)}) {
      for (const File& file : save != nullptr ? std::span(save->files) : std::span<const File>()) {
        if (file.part != Part::none) it_.writers.insert(file.writer());
      }
    }
    if (neighbours_.displaced != nullptr) it_.writers.insert(neighbours_.displaced->record.changer);
    Timestamp started = begun_;
    for (const WriterId id : own_writers_) {
      const Writer writer = TRY(writers_.find(id));
      copied_ = copied_ || writer.end == End::download;
      succeeded_ = succeeded_ && writer.end == End::success;
      if (is_process(id)) started = std::min(started, writer.started);
    }
    for (const WriterId id : it_.writers) {
      const Writer writer = TRY(writers_.find(id));
      const bool own = own_writers_.contains(id);
      if (writer.lives()) it_.living_writers.insert(id);
      if (writer.lives()) (own ? it_.own_writer_lives : it_.a_rank_is_missing) = true;
      // An earlier job has no part in this save. A start is known to a hundredth of a second.
      const bool beside = seconds_between(started, writer.last_seen) > 0.02 &&
                          seconds_between(writer.last_seen, begun_) < patience_;
      lost_an_end_ = lost_an_end_ || (beside && writer.end == End::unknown);
      if (writer.end != End::failure || (!beside && !own)) continue;
      it_.a_rank_is_missing = it_.a_rank_is_missing || !own;
      it_.a_writer_failed = true;
      failed_soon_ = failed_soon_ || seconds_between(written_, writer.last_seen) < patience_;
    }
    quiet_ = writers_.seconds_since(written_);
    return {};
  }

  void compare_with_earlier() {
    if (earlier_ != nullptr && (neighbours_.own != nullptr || !has_stale_files()))
      expected_.expect(*earlier_, Part::member, written_);
    expected_.expect(it_, Part::stale, written_);
    shortfall_ = expected_.shortfall_of(it_, signs_);
    if (!has_tensor_members()) return;
    allow_for_extras();
    // A rename into place, or an updated pointer, shows that the save ended.
    const fs::Origin renamed = it_.directory ? it_.directory->inode.origin : fs::Origin();
    bool vouched = renamed.save != 0 && renamed.written >= it_.written();
    bool for_all_ranks = neighbours_.job_went_on || vouched || stages_the_next();
    for (const Pointer& pointer : neighbours_.pointers) {
      const fs::Inode& inode = pointer.entry.inode;
      const bool begun = pointer.is_torn() && is_process(inode.origin.writer) &&
                         own_writers_.contains(inode.origin.writer);
      if (pointer.is_torn() ? !begun : !pointer.names(it_)) continue;
      if (is_process(inode.origin.writer) && inode.origin.written < it_.written()) continue;
      vouched = true;
      for_all_ranks = for_all_ranks || pointer.waits_for_all_ranks ||
                      (!signs_.pointer_comes_early && !it_.a_rank_is_missing);
    }
    ended_ = for_all_ranks || (vouched && !it_.has_shards && !shortfall_.of_ranks);
    if (!shortfall_.mixed && (for_all_ranks || (vouched && !shortfall_.of_ranks))) shortfall_ = {};
  }

  // The previous save may have had an extra file, such as an export at every tenth step. That is
  // assumed if this save lacks nothing that the two before it had, and possible if it matches one.
  void allow_for_extras() {
    if (shortfall_.reason.empty() || shortfall_.of_ranks || has_stale_files()) return;
    const std::span<const Checkpoint* const> older = neighbours_.older;
    size_t alike = 0;
    for (size_t i = 0; i < older.size(); ++i) {
      Shape shape;
      shape.expect(*older[i], Part::member, written_);
      if (!shape.shortfall_of(it_, signs_).reason.empty()) continue;
      ++alike;
      // A job's final save is often only weights, so it does not show what is usual.
      const Checkpoint* next = i + 1 < older.size() ? older[i + 1] : earlier_;
      may_be_usual_ = may_be_usual_ || !shortfall_.of_companions || alike == 2 ||
                      (next != nullptr && share_a_writer(*older[i], *next));
    }
    if (alike == 2 && !shortfall_.of_companions) shortfall_ = {};
  }

  // After a rest, a file that this save has written is being written again under a temporary name.
  bool stages_the_next() const {
    std::set<std::string> members;
    for (const File& file : it_.files) {
      if (file.is_member() && file.tensors && file.inode().overwrote) members.insert(file.path);
    }
    const Timestamp written = it_.written();
    return it_.any_file([&](const File& file) {
      const std::string directory = file.path.substr(0, file.path.size() - file.name().size());
      return file.temporary && seconds_between(written, file.begun()) >= kRestSeconds &&
             members.contains(directory + conventions::final_of(file.name()));
    });
  }

  void judge_removal(const File& lost) {
    const bool there = it_.any_file([&](const File& file) { return file.path == lost.path; });
    const std::string reason = lost.path + (there ? " was changed" : " was removed");
    const bool given_up =
        is_weights(*earlier_, lost) || earlier_->is_closed_by(lost) || is_of_one_job();
    if (lives() && quiet_ < patience_ && given_up) {
      set(State::saving, reason + ", and its writer is alive");
    } else if (failed_soon_ && !lives()) {
      set(State::unfinished, reason + " just before its writer failed");
    } else if (is_weights(*earlier_, lost) || !signs_.unfinished.empty()) {
      set(State::doubtful, reason);
    }
  }

  bool is_evidence(const File& file) const {
    if (!file.is_member() || !file.is_broken()) return false;
    if (!it_.directory || file.kind == Kind::closing || file.inode().overwrote ||
        expected_.has_one_like(it_, file))
      return true;
    const bool finished =
        expected_.empty() ? signs_.ended && file.tensors : shortfall_.reason.empty();
    return !finished || !may_be_an_export(file);
  }

  // An export is no shard or optimizer state, and is begun after all whole files and weights.
  bool may_be_an_export(const File& added) const {
    const auto is_sound = [](const File& file) { return file.is_member() && !file.is_broken(); };
    return !conventions::part_of(added.name()) && !conventions::is_companion_name(added.name()) &&
           it_.any_file(
               [&](const File& file) { return is_sound(file) && is_weights(it_, file); }) &&
           !it_.any_file(
               [&](const File& file) { return is_sound(file) && file.begun() > added.begun(); });
  }

  bool judge_torn_files() {
    const File* torn = find([&](const File& file) { return is_evidence(file); });
    if (torn == nullptr && !shortfall_.reason.empty()) torn = shortfall_.emptied;
    if (torn == nullptr) return false;
    const fs::Inode& inode = torn->inode();
    const std::string reason = torn->path + (inode.unfinished  ? " was interrupted"
                                             : inode.size == 0 ? " is empty"
                                                               : " is not whole");
    const bool may_go_on = lives() || unseen_;
    if (may_go_on && !shortfall_.reason.empty() && quiet_ < patience_)
      return set(State::saving, reason);
    if (may_go_on && quiet_ < kRestSeconds && !inode.unfinished) {
      it_.decided_in = kRestSeconds - quiet_;
      return set(State::saving, reason);
    }
    // A download may be taken up again where it broke off.
    const bool spoiled = inode.unfinished && inode.overwrote && inode.origin.replaces != 0;
    return set(copied_ && !spoiled ? State::doubtful : State::unfinished, reason);
  }

  bool judge_signs() {
    std::string sure = signs_.unfinished;
    if (it_.temporary && sure.empty()) sure = "its name is a temporary one";
    if (!sure.empty()) {
      if (!it_.confirmed && (lives() || (unseen_ && quiet_ < patience_)))
        return set(State::saving, sure);
      const bool meant = succeeded_ && signs_.unfinished.empty();
      return set(it_.confirmed || copied_ || unseen_ || meant ? State::doubtful : State::unfinished,
                 sure);
    }
    if (it_.confirmed) return false;
    if (!has_tensor_members()) return judge_without_tensors();
    // A suspect layout may be intended, if the previous save had it too.
    if (signs_.suspect.empty() || ended_ || (!expected_.empty() && shortfall_.reason.empty()))
      return false;
    if (!shortfall_.reason.empty() || !failed_soon_ || lives()) return false;
    return set(State::unfinished, signs_.suspect + ", and a writer failed");
  }

  // Results and samples have directories that are named for steps too.
  bool judge_without_tensors() {
    const bool foreign = it_.any_file([&](const File& file) {
      return !file.temporary &&
             !(file.is_member() && (expected_.empty() || expected_.has_one_like(it_, file)));
    });
    const bool begun = !foreign && it_.recognised && (it_.owns_directory || is_of_one_job());
    const char* const reason = "it holds no tensors";
    if (begun && lives() && quiet_ < patience_) return set(State::saving, reason);
    if (begun && failed_soon_ && !lives())
      return set(State::unfinished, std::string(reason) + ", and a writer failed");
    return set(State::doubtful, reason);
  }

  bool is_of_one_job() const {
    return earlier_ != nullptr && earlier_->any_file([&](const File& file) {
      return is_process(file.writer()) && own_writers_.contains(file.writer());
    });
  }

  // Directories that are merely numbered may be runs, which need not be alike. But a job does not
  // delete one run for the next, and a file that was left staged shows that more was to come.
  bool is_in_a_series() const {
    if (!it_.owns_directory) return false;
    const auto is_staged = [&](const File& file) {
      return file.temporary && file.tensors && own_writers_.contains(file.writer());
    };
    const auto by_one_job = [&](const Checkpoint* older) {
      return earlier_ != nullptr && share_a_process(*older, *earlier_);
    };
    return it_.temporary || conventions::is_numbered_name(it_.directory->name()) ||
           neighbours_.displaced != nullptr || it_.any_file(is_staged) ||
           std::ranges::any_of(neighbours_.older, by_one_job);
  }

  bool judge_shortfall() {
    const bool no_weights = it_.directory && !it_.any_file([&](const File& file) {
      return is_weights(it_, file) || (file.tensors && file.name().starts_with("model"));
    });
    const std::string& reason = shortfall_.reason;
    if (reason.empty()) return no_weights && set(State::doubtful, "it holds no weights");
    it_.only_smaller = !shortfall_.mixed && !no_weights;
    if (lives() || (unseen_ && quiet_ < patience_))
      return set(quiet_ < patience_ ? State::saving : State::doubtful, reason);
    const bool comparable = !it_.directory || is_in_a_series() || neighbours_.own != nullptr ||
                            has_stale_files() || is_of_one_job();
    if (failed_soon_ && comparable && !copied_ && !may_be_usual_) {
      it_.only_smaller = false;
      return set(State::unfinished, reason + ", and a writer failed");
    }
    return !(succeeded_ && !lost_an_end_ && it_.only_smaller) && set(State::doubtful, reason);
  }

  // What is left of thinned saves does not show what a save should have.
  bool judge_after_thinning() {
    const bool replaces_one = it_.any_file(
        [](const File& file) { return file.entry.xattrs.contains(kThinnedAttribute); });
    if (it_.confirmed || succeeded_ || it_.has_an_optimizer() ||
        !(replaces_one || (neighbours_.follows_thinned && neighbours_.previous == nullptr)))
      return false;
    return set(lives() && quiet_ < patience_ ? State::saving : State::doubtful,
               "it lacks an optimizer's file");
  }

  // With no earlier save to compare with, a save of several files may have stopped between any two.
  void judge_first_save() {
    const bool compared =
        !expected_.empty() && (neighbours_.own == nullptr || neighbours_.own->record.proven);
    const bool alone = !it_.directory && !it_.has_shards && it_.patterns.size() == 1 &&
                       !conventions::is_bare_weights_name(it_.name);
    if (it_.confirmed || compared || alone || ended_ || signs_.ended) return;
    const double quiet = writers_.seconds_since(it_.written());
    if (lives() && quiet < kRestSeconds) {
      it_.decided_in = kRestSeconds - quiet;
      set(State::saving, "its writer may be about to go on");
    } else if (failed_soon_) {
      it_.unproven = true;
      set(State::doubtful,
          "a writer failed just after its last write, and nothing shows that it ended");
    }
  }

  Checkpoint& it_;
  const Neighbours& neighbours_;
  Writers& writers_;
  const Checkpoint* const earlier_;
  const conventions::Signs signs_;
  const double patience_;  // How long after its last write a save may still go on.

  std::set<WriterId> own_writers_;
  Timestamp begun_;
  Timestamp written_;
  double quiet_ = 0;
  bool succeeded_ = true;     // Each of its own writers exited 0.
  bool lost_an_end_ = false;  // A process of its job may have failed unseen.
  bool failed_soon_ = false;
  bool copied_ = false;
  bool unseen_ = false;

  Shape expected_;
  Shortfall shortfall_;
  bool may_be_usual_ = false;
  bool ended_ = false;
};

}  // namespace

Status judge(Checkpoint& checkpoint, const Neighbours& neighbours, Writers& writers) {
  return Judge(checkpoint, neighbours, writers).run();
}

}  // namespace ckptfs::checkpoints
