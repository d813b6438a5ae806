// Any key and value in the database, and any format.json.

#include "store/model/records.h"

#include "checkpoints/deltas/feature_index.h"
#include "checkpoints/saves/last_save.h"
#include "ckptfs/base/units.h"
#include "ckptfs/checkpoints/file_policy.h"
#include "ckptfs/fs/changes.h"
#include "ckptfs/history/nodes.h"
#include "ckptfs/history/records.h"
#include "memory_engine.h"
#include "store/model/references.h"
#include "target.h"
#include "volume/format_record.h"

namespace ckptfs::fuzz {
namespace {

using kv::Table;
using kv::Transaction;

constexpr size_t kAll = 100;

uint64_t id_in(std::string_view key) { return kv::fields_of(key).fixed64(); }

// Each copy_...() decodes the record that `in` holds, and encodes it into `out` if it can.
Status copy_content(const kv::Row& record, kv::Reader& in, Transaction& out) {
  const store::ContentRecord content = TRY(store::load_content(in, {id_in(record.key)}));
  uint64_t end = 0;
  for (const auto& [offset, length, source] : content.extents) {
    CHECK(offset >= end && offset + length > offset && offset + length <= content.size);
    end = offset + length;
    if (const auto* bytes = std::get_if<std::string>(&source)) CHECK(bytes->size() == length);
  }
  store::save_content(out, {id_in(record.key)}, content);
  return {};
}

Status copy_of_store(const kv::Row& record, MemoryEngine& in, Transaction& out) {
  switch (static_cast<Table>(record.key[0])) {
    case Table::chunk: {
      const Digest digest = kv::fields_of(record.key).digest();
      const store::ChunkRecord chunk = TRY(store::load_chunk(in, digest));
      CHECK(chunk.form.plain_size <= store::kMaxChunkSize);
      store::save_chunk(out, digest, chunk);
      return {};
    }
    case Table::pack:
      return store::for_each_pack(in, [&](PackId id, const store::PackRecord& pack) {
        store::save_pack(out, id, pack);
        return Status();
      });
    case Table::scrub: {
      const store::ScrubRecord scrub = TRY(store::load_scrub(in));
      CHECK(scrub.last_key.empty() || scrub.last_key >= all_of(Table::pack).begin);
      store::save_scrub(out, scrub);
      return {};
    }
    case Table::content: return copy_content(record, in, out);
    case Table::content_references: TRY(store::content_references(in, {id_in(record.key)})); break;
    case Table::counter: TRY(store::pack_ids(in).highest_reserved()); break;
    default: break;
  }
  return {};
}

Status copy_of_fs(const kv::Row& record, kv::Reader& in, Transaction& out) {
  const InodeId id{id_in(record.key)};
  switch (static_cast<Table>(record.key[0])) {
    case Table::inode: fs::save_inode(out, TRY(fs::load_inode(in, id))); break;
    case Table::attribute: TRY(fs::load_xattrs(in, {.id = id, .xattr_bytes = 1})); break;
    case Table::directory_entry:
      for (const fs::DirectoryEntry& entry : TRY(fs::list_entries(in, id, 0, kAll))) {
        fs::save_entry(out, {id, entry.name}, {entry.id, entry.type});
      }
      break;
    case Table::extra_link:
      for (const fs::Place& place : TRY(fs::extra_links(in, id, kAll))) {
        fs::save_extra_link(out, id, place);
      }
      break;
    case Table::changed_directory:
      for (const fs::ChangedDirectory& changed : TRY(fs::changed_directories(in, kAll))) {
        fs::save_changed_directory(out, changed);
      }
      break;
    default: break;
  }
  return {};
}

// So that it can be added again.
void count_content(Transaction& out, const history::Entry& entry) {
  out.put(key_of(Table::content_references, entry.inode.content), "\1");
}

Status copy_of_history(const kv::Row& record, kv::Reader& in, Transaction& out) {
  using namespace history;
  const uint64_t id = id_in(record.key);
  switch (const auto table = static_cast<Table>(record.key[0])) {
    case Table::head: save_head(out, {id}, TRY(load_head(in, {id}))); break;
    case Table::policy: save_policy(out, {id}, TRY(load_policy(in, {id}))); break;
    case Table::tree: {
      const Node node = TRY(decode_node(record.value));
      CHECK(node.children.empty() || (node.children.size() == kFanOut && node.entries.empty()));
      for (const Entry& entry : node.entries) count_content(out, entry);
      must(add_node(out, node, checkpoints::file_policy()));
      break;
    }
    case Table::version:
    case Table::snapshot:
    case Table::interrupted:
    case Table::set_aside:
    case Table::trash:
    case Table::pending_removal:
    case Table::superseded:
      return for_each_record(in, table, [&](const VersionRecord& version) {
        CHECK(!describe(version.reason).empty());
        CHECK(table == Table::snapshot || version.listed_name().size() <= fs::kMaxNameLength);
        count_content(out, version.root);
        must(add_record(out, version));
        return Status();
      });
    case Table::unpaired_save:
      for (const auto& save : TRY(checkpoints::oldest_unpaired(in, kAll))) mark_unpaired(out, save);
      break;
    case Table::unrelated_file: TRY(checkpoints::oldest_unrelated(in, kAll)); break;
    case Table::feature:
      out.put(record.key, encode_slot(TRY(checkpoints::decode_slot(record.value))));
      break;
    case Table::writer:
      out.put(record.key, encode_writer(TRY(checkpoints::decode_writer(record.value))));
      break;
    case Table::note:
      for (const auto& save : TRY(checkpoints::records_in(in, fs::kRoot)))
        save_note(out, note_of(fs::kRoot, save));
      break;
    case Table::save: TRY(checkpoints::series_files_from(in, 0, {}, kAll)); break;
    case Table::expiry: TRY(next_expiries(in, kAll)); break;
    case Table::tree_references: TRY(tree_references(in, {id})); break;
    case Table::counter: TRY(has_unused_nodes(in)); break;
    default: break;
  }
  return {};
}

// The record as it would be written again; none if that is not at all.
Result<std::optional<kv::Row>> rewritten(const kv::Row& record) {
  MemoryEngine in(Records{{record.key, record.value}}), out;
  TRY(out.transact([&](Transaction& transaction) -> Status {
    TRY(copy_of_store(record, in, transaction));
    TRY(copy_of_fs(record, in, transaction));
    return copy_of_history(record, in, transaction);
  }));
  const auto written = TRY(out.scan(kv::Range::with_prefix(record.key.substr(0, 1)), 1));
  return written.empty() ? std::nullopt : std::optional(written[0]);
}

void run(std::string_view input) {
  WireReader in(input);
  const kv::Row record{std::string(in.text()), std::string(in.rest())};
  if (record.key.empty()) {
    const auto checked = volume::check_format_record(text_of(exact(record.value)), "store");
    // The JSON library stops at a zero byte.
    const std::string longer = record.value.c_str() + std::string("x");
    if (checked) return CHECK(!volume::check_format_record(longer, "store"));
    CHECK(checked.is(Errc::corrupt) || checked.is(Errc::unsupported));
    return CHECK(printable(checked.error().message) == checked.error().message);
  }
  if (record.key[0] == '\xff') return;  // No table, and no range has that prefix.
  const auto once = rewritten(record);
  if (!once) return CHECK(once.is(Errc::corrupt) || once.is(Errc::not_found));
  if (!*once) return;
  const kv::Row& copy = **once;
  CHECK(must(rewritten(copy)) == copy);
  // These two have no fields whose length could be wrong.
  if (copy.value.empty() || static_cast<Table>(copy.key[0]) == Table::unpaired_save) return;
  CHECK(rewritten({copy.key, copy.value + '\0'}).is(Errc::corrupt));
  CHECK(rewritten({copy.key, copy.value.substr(0, copy.value.size() - 1)}).is(Errc::corrupt));
}

void write_store_samples(Transaction& out) {
  const Digest one = sha256(bytes_of("one")), two = sha256(bytes_of("two"));
  store::save_chunk(out, one, {{1}, {5000, 9, 64, 4000}, 2, true, {two, two, two}});
  store::save_chunk(out, two, {{1}, {5000, 9, 4064, 100, {{one, 4000, 8}}}, 1});
  store::save_pack(out, {1}, {8192, 4100, 4000, true});
  store::save_scrub(out, {{1700000000, 5}, key_of(Table::pack, PackId{7})});
  using Content = store::ContentRecord;
  store::save_content(out, {4},
                      {kGiB,
                       {{10, 4000, Content::ChunkSlice{one, 1000}},
                        {5000, kMiB, Content::Page{{3}, kMiB, 16}},
                        {kGiB - 3, 3, "end"}}});
}

Status write_tree_samples(Transaction& out) {
  const Timestamp time{1700000000, 999999999};
  fs::save_inode(out, {.id = fs::kRoot, .mode = S_IFDIR, .names = 1, .place = {fs::kRoot}});
  history::Node leaf;
  for (const mode_t type : {S_IFREG, S_IFDIR, S_IFLNK, S_IFCHR}) {
    const fs::Place place{fs::kRoot, fmt::format("model-{}.pt", type)};
    fs::Inode inode{{type}, type | 0644, 1000, 100, time, time, {-1, 0}, 7, 2, place};
    inode.content = {type == S_IFREG ? 4U : 0U};
    inode.size = inode.data_bytes = inode.entries = inode.device = kMiB;
    inode.has_tensors = inode.known_whole = type == S_IFREG;
    inode.symlink_target = "target";
    if (type != S_IFCHR) inode.origin = {{77}, time, time, 5, 4};
    fs::save_inode(out, inode);
    fs::save_entry(out, place, inode);
    leaf.entries.push_back({inode, {{"user.a", "1"}}, {{type == S_IFDIR ? 9U : 0U}, 1, 2, 3, 4}});
    count_content(out, leaf.entries.back());
  }
  fs::save_extra_link(out, {2}, {fs::kRoot, "twin"});
  fs::save_changed_directory(out, {fs::kRoot, time, true, 5});
  out.put(key_of(Table::attribute, fs::kRoot) + "user.a", "1");

  const history::Tree tree = TRY(history::add_node(out, leaf, checkpoints::file_policy()));
  TRY(history::add_node(out, {.children = std::vector(history::kFanOut, tree)},
                        checkpoints::file_policy()));
  history::Head head{tree, 3, 1, 0, true};
  history::set_expiry(out, fs::kRoot, head, time.seconds);
  history::save_head(out, fs::kRoot, head);
  history::save_policy(out, fs::kRoot, {2, 3600, std::nullopt, true});
  for (const Table table : {Table::version, Table::snapshot, Table::interrupted}) {
    TRY(history::add_record(out, {table, fs::kRoot, 3, "gone", "best", time, history::Reason::heal,
                                  tree.id, leaf.entries[table == Table::interrupted ? 0 : 1]}));
  }
  save_note(out,
            checkpoints::note_of(fs::kRoot, {"step-#", 3, "step-5", false, 5, time, {77}, time}));
  const checkpoints::Writer writer{
      checkpoints::Writer::End::failure, time, time, 1, 2, 3, {{4}, {5}}};
  out.put(key_of(Table::writer, fs::WriterId{77}), encode_writer(writer));
  out.put(key_of(Table::feature, fs::kRoot), checkpoints::encode_slot({{{7, {8, {4}}}}}));
  history::Ancestry ancestry(out);
  CHECK(TRY(checkpoints::add_to_series(out, ancestry, leaf.entries[0].inode)));
  return history::discard(out, {{8}});
}

Seeds seeds() {
  MemoryEngine engine;
  must(store::pack_ids(engine).next());
  must(engine.transact([](Transaction& out) {
    write_store_samples(out);
    return write_tree_samples(out);
  }));
  Seeds all;
  for (const auto& [key, value] : engine.records()) {
    // Nothing is lost on the way.
    if (const auto copy = must(rewritten({key, value}))) CHECK(copy->value == value);
    all.push_back(WireWriter().text(key).raw(value).take());
  }
  std::string format = '\0' + volume::new_format_record();
  format.replace(format.find(R"("id": ")") + 7, 32, "0");
  all.push_back(format);
  all.push_back(format.replace(format.find("[]"), 2, R"(["cipher", "\n"])"));
  return all;
}

}  // namespace

const Target records_target{seeds, run};

}  // namespace ckptfs::fuzz
