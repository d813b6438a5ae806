#pragma once

#include "ckptfs/history/access.h"
#include "ckptfs/history/commands.h"
#include "ckptfs/history/parts.h"
#include "ckptfs/history/records.h"
#include "ckptfs/history/tree.h"

namespace ckptfs::history {

// What a request is about and who is asking. No tree is freed while it exists.
class Subject {
 public:
  explicit Subject(const Request& asked)
      : request(asked),
        parts(asked.history.parts()),
        access(asked.caller, *parts.settings.processes),
        reading_(parts) {}

  // A file or directory, live or in history.
  Result<Entry> entry() const;

  // The directory, which must be live.
  Result<Entry> live_directory() const;
  Result<Entry> own_directory() const;

  // The snapshots of the directory and of removed ones at or below its path, oldest first. Each
  // comes with its path from the directory.
  Result<std::vector<std::pair<std::string, Kept>>> snapshots() const;
  Result<Kept> snapshot(const std::string& name) const;

  // A version's number, "latest", or a snapshot's name.
  Result<Kept> resolve(const std::string& reference) const;

  const Request& request;
  Parts& parts;
  const Access access;

 private:
  Reading reading_;
};

Listed listed(const Kept& kept, std::string path = "");

}  // namespace ckptfs::history
