#pragma once

#include "ckptfs/fs/records.h"
#include "ckptfs/store/file_writer.h"

// The verdict on the bytes that a killed writer has left.
namespace ckptfs::fs {

enum class Remains {
  whole,    // Complete, in a known format.
  torn,     // Incomplete, in a known format.
  unknown,  // In no known format, or unreadable.
};

// `shares` is SaveWatcher::share_count() of the name.
Remains judge_remains(store::FileReader& bytes, const std::string& name, uint64_t shares);

// Guesses whether bytes of unknown format were interrupted while replacing `before`.
bool was_cut_off(const Inode& before, uint64_t size, Timestamp last_write);

}  // namespace ckptfs::fs
