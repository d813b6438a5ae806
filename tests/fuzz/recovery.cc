// Anything that a dead daemon may have left: in the spool, or for its successor.

#include <sys/mman.h>

#include "ckptfs/base/wire.h"
#include "cluster/files/changed_ranges.h"
#include "fuse/requests/open_handles.h"
#include "fuse/requests/writing_processes.h"
#include "history/view/views.h"
#include "kv/journal.h"
#include "sample_volume.h"
#include "service/channel.h"
#include "store/spool/spooled_content.h"
#include "target.h"

namespace ckptfs::fuzz {
namespace {

enum Part : uint8_t { kFrames, kEntry, kContent, kStart, kRanges, kLog, kState, kParts };

SampleVolume& sample() {
  static SampleVolume volume;
  return volume;
}

// A filesystem of its own over the sample's store, so that the sample's records stay as they are.
struct Daemon {
  static Records records() {
    Records all;
    must(for_each(sample().volume().records(), {"", "\xff"}, [&](const kv::Row& row) {
      all[row.key] = row.value;
      return Status();
    }));
    return all;
  }

  Daemon(int memory, bool is_successor) : handover(must(Handover::open(memory, is_successor))) {}

  std::unique_ptr<Handover> handover;
  MemoryEngine engine{records()};
  kv::Coordinator coordinator;
  fs::Sharing sharing;
  fs::Observer observer;
  fs::SaveWatcher watcher;
  std::unique_ptr<fs::LiveFilesystem> tree = fs::LiveFilesystem::over(
      {engine, engine, sample().volume().store(), coordinator, sharing, observer, watcher},
      {.handover = handover.get()});
  history::Holds holds{sample().volume().store(), *handover};
  history::Views views{engine, holds, fs::system_processes(), *handover};
  fuse::WritingProcesses writers{*handover};
  fuse::OpenHandles handles{*handover};
};

Descriptor new_memory() { return Descriptor(::memfd_create("handover", MFD_CLOEXEC)); }

std::string log_in(const Descriptor& memory) {
  ::lseek(memory.get(), 0, SEEK_SET);
  return read_to_end(memory, kMiB);
}

// Keys and values, and the log that holds them.
std::pair<std::string, std::string> state_of_a_busy_daemon() {
  const Descriptor memory = new_memory();
  Daemon daemon(memory.get(), false);
  const InodeId notes = sample().id_of("run/notes");
  const fs::Caller caller{.request = 2};
  fs::Opened opened = must(daemon.tree->open(caller, notes, {.write = true, .truncate = true}));
  must(opened.handle->write(caller, 0, bytes_of("written")));
  must(opened.handle->resize(caller, 99));
  daemon.handles.add(
      {.number = 2, .id = notes, .writable = true, .handle = std::move(opened.handle)});
  daemon.views.remember(must(daemon.views.lookup({fs::kRoot, ".ckptfs"}, {})).id);
  daemon.writers.note(0);
  const std::string log = log_in(memory);
  const Descriptor copy = new_memory();
  CHECK(::write(copy.get(), log.data(), log.size()) > 0);
  const auto successor = must(Handover::open(copy.get(), true));
  WireWriter out;
  for (const auto& [key, value] : successor->all_inherited()) out.text(key).text(value);
  out.text(Handover::key(Handover::Table::notices, 1)).text(std::string_view("\1\5\0\1\1x", 6));
  return {out.take(), log};
}

void take_over(std::string_view state) {
  const Descriptor memory = new_memory();
  const auto predecessor = must(Handover::open(memory.get(), false));
  for (WireReader in(state); in.ok() && !in.finished();) {
    const std::string_view key = in.text();
    predecessor->put(key, in.text());
  }
  Daemon daemon(memory.get(), true);
  daemon.holds.inherit();
  if (!daemon.handles.reopen(*daemon.tree, true) || !daemon.tree->start()) return;
  daemon.tree->send_late_notices();
  if (fuse::OpenHandle* const open = daemon.handles.find(2); open != nullptr && open->handle) {
    (void)open->handle->bytes().read(0, 100);
    (void)open->handle->flush({});
    (void)open->handle->release();
  }
}

void check_content(std::string_view record) {
  const Result<store::SpooledContent> content = store::decode_spooled(record);
  if (!content) return;
  uint64_t end = 0;
  for (const store::SpooledContent::Extent& extent : content->extents) {
    CHECK(extent.offset >= end && extent.offset + extent.length > extent.offset);
    end = extent.offset + extent.length;
  }
  CHECK(end <= content->size && store::decode_spooled(store::encode_spooled(*content)));
}

void run(std::string_view input) {
  if (input.empty()) return;
  const std::string_view rest = input.substr(1);
  switch (static_cast<uint8_t>(input[0]) % kParts) {
    case kFrames: return void(whole_frames(rest));
    case kEntry: return void(kv::entries_after(1, {{std::string(rest)}, {std::string(rest)}}));
    case kContent: return check_content(rest);
    case kStart: return void(service::Start::decode(rest));
    case kRanges: return void(cluster::ChangedRanges::decode(rest));
    case kLog: {
      const Descriptor memory = new_memory();
      CHECK(::write(memory.get(), rest.data(), rest.size()) >= 0);
      return void(Handover::open(memory.get(), true));
    }
    default: return take_over(rest);
  }
}

Seeds seeds() {
  const store::SpooledContent content{
      {9},
      900,
      {{0, 4, std::string("text")},
       {10, 20, store::ContentRecord::ChunkSlice{sha256({}), 3}},
       {30, 200, ContentId{8}},
       {300, 50, store::SpooledContent::Slice{{1, 4096, 40, 7}, 2, 60, {4, true}}}}};
  cluster::ChangedRanges ranges(100);
  must(ranges.note_write(10, 200, false));
  const auto [state, log] = state_of_a_busy_daemon();
  Seeds all = {framed("one") + framed("two"),
               kv::encode_entry(1, 2, {{{"put", "value"}, {"removed", std::nullopt}}}),
               store::encode_spooled(content),
               service::Start{"settings", "/usr/bin/ckptfs", 3, "killed"}.encode(),
               ranges.encode(),
               log,
               state};
  for (size_t part = 0; part < all.size(); ++part) all[part].insert(0, 1, static_cast<char>(part));
  return all;
}

}  // namespace

const Target recovery_target{seeds, run};

}  // namespace ckptfs::fuzz
