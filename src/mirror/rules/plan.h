#pragma once

#include "item.h"
#include "mirror/copier.h"

namespace ckptfs::mirror {

struct Step {
  enum class Action { remove, copy, put_placeholder };

  Action action;
  std::string path;
  Change change;  // As it was when the plan was made.
};

// Steps that are taken all or not at all.
struct Batch {
  enum class Kind {
    // In the order in which they are carried out.
    removal_of_remains,  // Of a partial save, which a later one would make look intended.
    save,
    other,
    pointer,
    removal,
  };

  Kind kind;
  std::vector<Step> steps;
};

// Decides which of the pending changes go into the store now, and in what order.
Result<std::vector<Batch>> plan(const Changes& changes, const StoredSaves& saves, Copier& copier,
                                Stage stage);

}  // namespace ckptfs::mirror
