#include "workload.h"

#include <algorithm>

#include "support/data.h"

namespace ckptfs::test {
namespace {

void finish(fs::Handle& handle) {
  must(handle.flush(kWriter));
  must(handle.release());
}

}  // namespace

void Timeline::add(const Model& model) {
  auto picture = std::make_shared<const Picture>(model.picture());
  Lock lock(mutex_);
  since_acknowledged_.push_back(std::move(picture));
}

void Timeline::acknowledge() {
  Lock lock(mutex_);
  since_acknowledged_ = {since_acknowledged_.back()};
  kept_ = 0;
}

void Timeline::keep() {
  Lock lock(mutex_);
  kept_ = since_acknowledged_.size() - 1;
}

std::vector<std::shared_ptr<const Picture>> Timeline::allowed(End how) {
  Lock lock(mutex_);
  return {since_acknowledged_.begin() + static_cast<ptrdiff_t>(how == End::kill ? kept_ : 0),
          since_acknowledged_.end()};
}

Workload::Workload(Mounted& store, Timeline& timeline, uint64_t seed)
    : store_(store),
      timeline_(timeline),
      random_(seed),
      model_(store.read_everything()),
      weights_(random_weights(20000, seed)) {
  timeline_.add(model_);
  timeline_.acknowledge();
}

void Workload::step() {
  if (below(4) == 0) return use_trash();
  std::vector<std::string> files = model_.paths(false);
  std::erase_if(files, Model::is_note);
  const size_t choice = below(100);
  if (choice < 30 || files.empty()) return save();
  if (choice < 62) return change_file(files[below(files.size())]);
  if (choice < 70) return make_or_remove_directory();
  if (choice < 75) return snapshot();
  if (choice < 78) return restore();
  if (choice < 84) return store_.let_time_pass(below(2) == 0 ? 10 : 7200);
  if (choice < 91) return store_.make_deltas();
  if (choice < 96) return must(store_.collect());
  must(store_.files().sync());
  timeline_.acknowledge();
}

void Workload::change_file(const std::string& path) {
  const size_t choice = below(8);
  if (choice < 2) return patch(path);
  if (choice < 4) return rename(path, some_name("ckpt-{}.pt"));
  if (choice < 5) return link(path);
  model_.live.erase(path);
  timeline_.add(model_);
  must(store_.files().unlink({}, store_.place_of(path)));
}

std::string Workload::some_name(const char* pattern) {
  const std::vector<std::string> directories = model_.paths(true);
  const bool at_top = directories.empty() || below(2) == 0;
  return (at_top ? "" : directories[below(directories.size())]) + "/" +
         fmt::format(fmt::runtime(pattern), below(5));
}

// Mostly a step of training. Sometimes the same bytes again, or those of any file, or tiny ones.
std::string Workload::next_checkpoint() {
  const size_t choice = below(10);
  const std::vector<std::string> files = model_.paths(false);
  if (choice == 0 && !files.empty()) return *model_.live[files[below(files.size())]];
  if (choice == 1) return random_bytes(1 + below(9000), random_());
  if (choice > 2) weights_ = trained(weights_, random_());
  // A file of unknown layout has to be cut anew.
  return choice == 3 ? weights_ : safetensors_file({weights_}, std::string(below(9), 'n'));
}

void Workload::save() {
  const std::string bytes = next_checkpoint();
  const std::string path = some_name("ckpt-{}.pt");
  std::unique_ptr<fs::Handle> handle;
  if (model_.live.contains(path)) {
    handle =
        must(store_.files().open(kWriter, store_.id_of(path), {.write = true, .truncate = true}))
            .handle;
  } else {
    model_.live[path] = std::make_shared<std::string>();
    timeline_.add(model_);
    handle = must(store_.files().create(kWriter, store_.place_of(path), 0644)).handle;
  }
  const size_t middle = below(bytes.size() + 1);
  const std::array pieces = {std::pair(size_t{0}, middle),
                             std::pair(middle, bytes.size() - middle)};
  for (size_t i = below(2), left = 2; left > 0; --left, i = 1 - i) {
    must(handle->write(kWriter, pieces[i].first,
                       bytes_of(bytes).subspan(pieces[i].first, pieces[i].second)));
    // Leaving from here would close the file, and so commit half of it.
    if (below(8) == 0) (void)store_.collect();
  }
  *model_.live[path] = bytes;
  timeline_.add(model_);
  if (below(6) == 0) {
    must(handle->sync());
    timeline_.acknowledge();
  }
  finish(*handle);
}

void Workload::patch(const std::string& path) {
  std::string& bytes = *model_.live[path];
  const size_t offset = below(bytes.size() + 5000);
  if (below(3) == 0) {
    bytes.resize(offset);
    timeline_.add(model_);
    return must(store_.files().truncate(kWriter, store_.id_of(path), offset));
  }
  const std::string piece = random_bytes(1 + below(9000), random_());
  const auto handle =
      must(store_.files().open(kWriter, store_.id_of(path), {.write = true})).handle;
  bytes.resize(std::max(bytes.size(), offset + piece.size()));
  bytes.replace(offset, piece.size(), piece);
  timeline_.add(model_);
  must(handle->write(kWriter, offset, bytes_of(piece)));
  finish(*handle);
}

void Workload::rename(const std::string& from, const std::string& to) {
  if (to == from || to.starts_with(from + "/") || model_.has_children(to)) return;
  model_.rename(from, to);
  timeline_.add(model_);
  must(store_.files().rename({}, store_.place_of(from), store_.place_of(to),
                             fs::RenameMode::replace));
}

void Workload::link(const std::string& path) {
  const std::string name = some_name("ckpt-{}.pt");
  if (!model_.live.emplace(name, model_.live[path]).second) return;
  timeline_.add(model_);
  must(store_.files().link(store_.id_of(path), store_.place_of(name)));
}

void Workload::make_or_remove_directory() {
  const std::string path = some_name("step-{}");
  if (model_.live.emplace(path, nullptr).second) {
    timeline_.add(model_);
    must(store_.files().make(kWriter, store_.place_of(path), {.mode = S_IFDIR | 0755}));
  } else if (model_.has_children(path)) {
    rename(path, some_name("step-{}"));
  } else {
    model_.live.erase(path);
    timeline_.add(model_);
    must(store_.files().remove_directory(store_.place_of(path)));
  }
}

void Workload::snapshot() {
  const std::string name = fmt::format("s{}", below(2));
  const bool exists = model_.snapshots.erase(name) > 0;
  if (!exists) model_.snapshots[name] = Model::copy_of(model_.live);
  timeline_.add(model_);
  must((exists ? history::delete_snapshot : history::create_snapshot)(store_.about_root(), name));
  timeline_.acknowledge();
}

void Workload::restore() {
  if (model_.snapshots.empty()) return;
  const auto [name, tree] = *model_.snapshots.begin();
  for (const auto& [path, bytes] : model_.live) {
    if (Model::is_note(path)) model_.perhaps_in_trash[Model::name_of(path)] = bytes;
  }
  model_.live = Model::copy_of(tree);
  timeline_.add(model_);
  must(history::restore(store_.about_root(), name, {}, [](const auto&) {}));
  timeline_.acknowledge();
  read_back();
}

// Which names stay linked, and what is evicted, is the store's to say. Their bytes are not.
void Workload::read_back() {
  Model found = store_.read_everything();
  ASSERT_TRUE(permits(model_.picture(), found.picture())) << describe(found.picture()) << "is not\n"
                                                          << describe(model_.picture());
  model_ = std::move(found);
  timeline_.add(model_);
}

void Workload::use_trash() {
  const size_t choice = below(10);
  if (choice < 3 || model_.live.empty()) return write_note();
  if (choice < 7) {
    const auto notes =
        std::ranges::find_if(model_.live, [](auto& one) { return Model::is_note(one.first); });
    const std::string path = (notes == model_.live.end() ? model_.live.begin() : notes)->first;
    remove_tree(below(2) == 0 ? path : path.substr(0, path.find('/', 1)));
    return below(3) == 0 ? undelete() : void();
  }
  choice == 7 ? undelete() : choice == 8 ? purge() : evict();
}

// Never in a step's directory, which a later step may supersede with all that is in it.
void Workload::write_note() {
  std::string path;
  for (size_t depth = below(3); depth > 0; --depth) {
    path += "/docs";
    if (!model_.live.emplace(path, nullptr).second) continue;
    timeline_.add(model_);
    must(store_.files().make(kWriter, store_.place_of(path), {.mode = S_IFDIR | 0755}));
  }
  path += fmt::format("/note-{:x}", random_());
  model_.live[path] = std::make_shared<std::string>();
  timeline_.add(model_);
  const auto handle = must(store_.files().create(kWriter, store_.place_of(path), 0644)).handle;
  *model_.live[path] = random_bytes(1 + below(30000), random_());
  timeline_.add(model_);
  must(handle->write(kWriter, 0, bytes_of(*model_.live[path])));
  finish(*handle);
}

// As `rm -r` does. A note is in the trash from the moment that it has gone.
void Workload::remove_tree(const std::string& top) {
  store_.let_time_pass(10);
  for (const auto& [path, bytes] :
       std::vector<Model::Tree::value_type>(model_.live.rbegin(), model_.live.rend())) {
    if (path != top && !path.starts_with(top + "/")) continue;
    model_.live.erase(path);
    if (Model::is_note(path)) model_.trash[Model::name_of(path)] = bytes;
    timeline_.add(model_);
    const fs::Place place = store_.place_of(path);
    must(bytes ? store_.files().unlink({}, place) : store_.files().remove_directory(place));
  }
}

void Workload::doubt_trash(const std::string& name) {
  if (auto note = model_.trash.extract(name)) model_.perhaps_in_trash.insert(std::move(note));
}

void Workload::undelete() {
  const std::vector<history::VersionInfo> all = store_.removals();
  if (all.empty() || all[0].files == 0 || model_.live.contains("/" + all[0].path)) return;
  for (const auto& [path, bytes] : store_.read_removal(all[0])) {
    model_.live[path] = bytes;
    for (size_t end = path.find('/', 1); end != path.npos; end = path.find('/', end + 1))
      model_.live[path.substr(0, end)] = nullptr;
    doubt_trash(Model::name_of(path));
  }
  timeline_.add(model_);
  must(history::undelete(store_.about(all[0].path), {}, [](const auto&) {}));
  timeline_.acknowledge();
  ++undeleted;
  read_back();
}

void Workload::purge() {
  const std::vector<history::VersionInfo> all = store_.removals();
  if (all.empty()) return;
  const history::VersionInfo& removal = all[below(all.size())];
  while (!model_.trash.empty()) doubt_trash(model_.trash.begin()->first);
  timeline_.add(model_);
  must(history::purge(store_.about(removal.path)));
  for (const history::VersionInfo& left : store_.removals()) EXPECT_NE(left.path, removal.path);
  read_back();
  timeline_.acknowledge();
  ++purged;
}

void Workload::evict() {
  while (!model_.trash.empty()) doubt_trash(model_.trash.begin()->first);
  timeline_.add(model_);
  for (int round = 0; round < 2; ++round) store_.history().make_room(1 + below(50000));
  must(store_.keep());  // An eviction returns to nobody, so it promises nothing until then.
  read_back();
}

}  // namespace ckptfs::test
