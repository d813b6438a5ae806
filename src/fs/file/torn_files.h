#pragma once

#include "ckptfs/fs/records.h"
#include "ckptfs/store/file_writer.h"

// What to make of the bytes that a killed writer has left.
namespace ckptfs::fs {

enum class Remains {
  whole,    // Of a judged format.
  torn,     // Likewise.
  unknown,  // Of no judged format, or out of reach.
};

// `shares` is SaveWatcher::share_count() of the name.
Remains judge_remains(store::FileReader& bytes, const std::string& name, uint64_t shares);

// Whether bytes of no judged format were cut in mid-write while they replaced `before`.
bool was_cut_off(const Inode& before, uint64_t size, Timestamp last_write);

}  // namespace ckptfs::fs
