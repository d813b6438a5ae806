#include "ckptfs/history/pins.h"

#include "ckptfs/history/nodes.h"

namespace ckptfs::history {

TreePins::TreePins(kv::Engine& engine, kv::Coordinator& coordinator)
    : engine_(engine),
      coordinator_(coordinator),
      registration_(coordinator.register_pins([this](kv::PinSet& pins) {
        Lock lock(mutex_);
        // To other mounts, a pin on the null tree stands for all trees.
        for (const TreeId tree : pinned_) {
          if (tree) pins.add(kv::Table::tree, tree);
        }
      })) {}

TreePin TreePins::pin(TreeId tree) {
  {
    Lock lock(mutex_);
    pinned_.insert(tree);
  }
  return {this, [tree](TreePins* self) {
            Lock lock(self->mutex_);
            const auto found = self->pinned_.find(tree);
            CHECK(found != self->pinned_.end());
            self->pinned_.erase(found);
          }};
}

// Pin first, then check the record: a collector that finds the tree unused then also sees the pin.
Result<TreePin> TreePins::pin(VersionRecord& record) {
  while (true) {
    TreePin held = pin(record.root.tree.id);
    std::optional<VersionRecord> now = TRY(reload(engine_, record));
    if (!now) return TreePin();
    if (now->root.tree.id == record.root.tree.id) return held;
    record = std::move(*now);
  }
}

bool TreePins::is_pinned(TreeId tree) {
  Lock lock(mutex_);
  return pinned_.contains(tree);
}

Result<TreePins::Freed> TreePins::free_unused(const Cancellation& cancellation) {
  if (!TRY(has_unused_nodes(engine_))) return Freed();
  // The gathered pins cover only the nodes that were unreachable before the gathering.
  const std::set<TreeId> unreachable = TRY(unreachable_nodes(engine_));
  // Not TRY: moving a hash set out of a Result draws a false warning from GCC 14 at -O1.
  const Result<kv::PinSet> gathered = coordinator_.gather_pins(cancellation);
  if (!gathered) return Failure(gathered.error());
  if (gathered->has(kv::Table::tree, TreeId())) return Freed{.left_some = true, .all_pinned = true};
  const auto may_free = [&](TreeId tree) {
    return unreachable.contains(tree) && !gathered->has(kv::Table::tree, tree) && !is_pinned(tree);
  };

  FreeingPass pass;
  while (!pass.done) {
    const FreeingPass before = pass;
    TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
      pass = TRY(free_some_nodes(transaction, before, may_free));
      return {};
    }));
  }
  // If nothing is left, another thread may have done the freeing.
  return Freed{.any = pass.progressed || !pass.left_some, .left_some = pass.left_some};
}

}  // namespace ckptfs::history
