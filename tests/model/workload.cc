#include "workload.h"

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
}

std::vector<std::shared_ptr<const Picture>> Timeline::allowed() {
  Lock lock(mutex_);
  return since_acknowledged_;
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
  const std::vector<std::string> files = model_.paths(false);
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
  model_.live = Model::copy_of(tree);
  timeline_.add(model_);
  must(history::restore(store_.about_root(), name, {}, [](const auto&) {}));
  timeline_.acknowledge();
  // Which names stay linked is the store's to say, and their bytes are not.
  Model found = store_.read_everything();
  ASSERT_EQ(found.picture(), model_.picture());
  model_ = std::move(found);
}

}  // namespace ckptfs::test
