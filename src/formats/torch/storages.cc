#include "storages.h"

#include "types.h"

namespace ckptfs::formats {
namespace {

using pickle::Graph;
using pickle::Kind;
using pickle::Link;
using pickle::Role;
using pickle::Value;

constexpr int kMaxNameDepth = 200;
constexpr size_t kMaxTotalNameSize = 8 * kMiB;
constexpr size_t kMaxKeySize = 64;

// A persistent id is ("storage", class, key, device, item count).
enum IdField { kTag = 0, kClass = 1, kKey = 2, kItemCount = 4 };
// A tensor is rebuilt from (storage, offset, shape, strides, requires_grad, hooks[, dtype]).
enum TensorArgument { kStorage = 0, kOffset = 1, kShape = 2, kStrides = 3, kDtype = 6 };

bool add_storage(const Graph& graph, Value id, StoragesByKey& storages) {
  const auto type = storage_type(graph.text(graph.at(id, kClass)));
  const std::string_view key = graph.text(graph.at(id, kKey));
  const Value count = graph.at(id, kItemCount);
  if (graph.text(graph.at(id, kTag)) != "storage" || !type) return false;
  if (key.empty() || key.size() > kMaxKeySize) return false;
  if (count.kind() != Kind::integer || count.number() < 0) return false;
  // A count has 55 bits, so this cannot overflow.
  const Storage storage{.size = static_cast<uint64_t>(count.number()) * type->item_size,
                        .item_count = static_cast<uint64_t>(count.number()),
                        .element = type->element};
  const Storage& first = storages.try_emplace(std::string(key), storage).first->second;
  return first.size == storage.size && storages.size() <= kMaxTensors;
}

// Goes depth first from the root, entering each object once, and names the storages on its way.
class StorageNamer {
 public:
  StorageNamer(const Graph& graph, StoragesByKey& storages, bool describes)
      : graph_(graph), storages_(storages), describes_(describes), entered_(graph.object_count()) {}

  bool has_missed_a_view = false;

  // `numbered` says whether the items of `object` add their index to the path.
  void visit(Value object, int depth, bool numbered = true) {
    // One tensor may have several names.
    if (const Value arguments = describes_ ? arguments_of(object) : Value();
        arguments.is_object()) {
      has_missed_a_view = has_missed_a_view || !add_view(arguments);
      return;
    }
    if (!object.is_object() || depth > kMaxNameDepth || entered_[object.number()]) return;
    entered_[object.number()] = true;
    if (object.kind() == Kind::persistent) return name(object);
    if (is_tensor_arguments(object)) {
      set_element(graph_.at(object, kStorage), graph_.at(object, kDtype));
      numbered = false;
    }
    Value key;
    size_t index = 0;
    for (const Link* link = graph_.first(object); link != nullptr; link = graph_.next(*link)) {
      const Value child = link->target;
      switch (link->role) {
        case Role::callee: visit(child, depth + 1); break;
        case Role::arguments: visit(child, depth + 1, numbers_arguments(object, child)); break;
        case Role::state: visit(child, depth + 1, !is_slots_state(child)); break;
        case Role::key: key = child; break;
        case Role::value: visit_under(key, index++, child, depth + 1); break;
        case Role::item:
          numbered ? visit_under({}, index++, child, depth + 1) : visit(child, depth + 1);
          break;
      }
    }
  }

 private:
  // A key that is neither a string nor an integer is replaced by its position.
  void visit_under(Value key, size_t index, Value child, int depth) {
    if (!child.is_object()) return;
    const size_t parent_size = path_.size();
    if (parent_size > 0) path_ += '.';
    if (key.kind() == Kind::text) {
      path_ += graph_.text(key);
    } else {
      path_ += key.kind() == Kind::integer ? std::to_string(key.number()) : std::to_string(index);
    }
    visit(child, depth);
    path_.resize(parent_size);
  }

  // Goes by the tuple's shape, because a subclass of Tensor passes it through a second call.
  bool is_tensor_arguments(Value object) const {
    return object.kind() == Kind::tuple && graph_.at(object, kStorage).kind() == Kind::persistent &&
           graph_.at(object, kShape).kind() == Kind::tuple;
  }

  bool is_rebuilt(Value instance) const {
    const std::string_view callee = graph_.text(graph_.at(instance, 0));
    return instance.kind() == Kind::instance && callee.starts_with("torch.") &&
           callee.find("._rebuild_") != std::string_view::npos;
  }

  // Of a tensor, a Parameter or a subclass. Opaque for anything else.
  Value arguments_of(Value object) const {
    for (int wrappers = 0; wrappers < 3 && is_rebuilt(object); ++wrappers) {
      const Value arguments = graph_.at(object, 1);
      for (const Value one : {arguments, graph_.at(arguments, 2)}) {
        if (is_tensor_arguments(one)) return one;
      }
      object = graph_.at(arguments, 0);
    }
    return {};
  }

  bool add_view(Value arguments) {
    const Value persistent = graph_.at(arguments, kStorage);
    Storage* const storage = storage_of(persistent);
    const auto type = storage_type(graph_.text(graph_.at(graph_.at(persistent, 0), kClass)));
    const Value first = graph_.at(arguments, kOffset);
    const std::optional<Shape> shape = shape_of(graph_, graph_.at(arguments, kShape));
    const std::optional<Shape> strides = shape_of(graph_, graph_.at(arguments, kStrides));
    if (storage == nullptr || !type || !shape || !strides || first.kind() != Kind::integer ||
        first.number() < 0 || ++view_count_ > kMaxTensors)
      return false;
    // The newer types lie in a storage of bytes.
    const std::string_view given = graph_.text(graph_.at(arguments, kDtype));
    const bool is_given = given.starts_with("torch.");
    const uint64_t item_size = is_given ? std::max(dtype_element(given).width, uint8_t{1}) *
                                              (given.ends_with("complex32") ? 2 : 1)
                                        : type->item_size;
    const uint64_t offset = std::min(first.number() * item_size, storage->size);
    storage->views.push_back(
        {path_.substr(0, kMaxNameSize),
         std::string(is_given ? given.substr(given.find('.') + 1) : type->dtype), *shape, *strides,
         offset, storage->size - offset});
    return true;
  }

  // Wrappers such as Parameter add nothing to a name; the fields of a named tuple do.
  bool numbers_arguments(Value instance, Value arguments) const {
    if (is_rebuilt(instance)) return false;
    const Link* first = graph_.first(arguments);
    return first != nullptr && graph_.next(*first) != nullptr;
  }

  // An object with __slots__ has the state (its dict or None, a dict of its slots).
  bool is_slots_state(Value state) const {
    const Link* slots = graph_.first(graph_.at(state, 1));
    const Kind dict = graph_.at(state, 0).kind();
    return state.kind() == Kind::tuple && slots != nullptr && slots->role == Role::key &&
           (dict == Kind::opaque || dict == Kind::collection);
  }

  Storage* storage_of(Value persistent) {
    const auto found = storages_.find(graph_.text(graph_.at(graph_.at(persistent, 0), kKey)));
    return found == storages_.end() ? nullptr : &found->second;
  }

  void set_element(Value persistent, Value dtype) {
    Storage* storage = storage_of(persistent);
    if (storage == nullptr || storage->element.width != 0) return;
    storage->element = dtype_element(graph_.text(dtype));
  }

  void name(Value persistent) {
    Storage* storage = storage_of(persistent);
    if (storage == nullptr || !storage->name.empty()) return;
    if (path_.size() > std::min(kMaxNameSize, name_budget_)) return;
    storage->name = path_;
    name_budget_ -= path_.size();
  }

  const Graph& graph_;
  StoragesByKey& storages_;
  const bool describes_;
  size_t view_count_ = 0;
  std::vector<bool> entered_;
  std::string path_;
  size_t name_budget_ = kMaxTotalNameSize;
};

}  // namespace

std::optional<StoragesByKey> find_storages(const pickle::Walker& walker, const Findings& findings) {
  StoragesByKey storages;
  for (const Value id : walker.persistent_ids()) {
    // The legacy format gives the class of each nn.Module an id too, to keep its source.
    if (walker.graph().text(walker.graph().at(id, kTag)) == "module") continue;
    if (!add_storage(walker.graph(), id, storages)) return std::nullopt;
  }
  StorageNamer namer(walker.graph(), storages, findings.views.has_value());
  namer.visit(walker.root(), 0);
  return namer.has_missed_a_view ? std::nullopt : std::optional(std::move(storages));
}

bool describe(Storage& storage, uint64_t offset, Findings& findings) {
  return std::ranges::all_of(storage.views, [&](View& view) {
    view.offset += offset;
    return findings.describe(std::move(view));
  });
}

std::optional<Shape> shape_of(const Graph& graph, Value tuple) {
  Shape shape;
  for (const Link* link = graph.first(tuple); link != nullptr; link = graph.next(*link)) {
    const Value count = link->target;
    if (count.kind() != Kind::integer || count.number() < 0 || shape.size() == kMaxRank)
      return std::nullopt;
    shape.push_back(count.number());
  }
  return tuple.kind() == Kind::tuple ? std::optional(shape) : std::nullopt;
}

}  // namespace ckptfs::formats
