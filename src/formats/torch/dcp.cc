#include "ckptfs/formats/dcp.h"

#include <map>

#include "storages.h"

namespace ckptfs::formats {
namespace {

using pickle::Graph;
using pickle::Kind;
using pickle::Link;
using pickle::Role;
using pickle::Value;

enum InstanceLink { kArguments = 1, kState = 2 };

// A record has a few fields. The bound keeps a shared large one from being searched many times.
constexpr int kMostFields = 16;

Value field(const Graph& graph, Value instance, std::string_view name) {
  const Link* link = graph.first(graph.at(instance, kState));
  for (int left = 2 * kMostFields; link != nullptr && left > 0; --left) {
    const bool is_key = link->role == Role::key && graph.text(link->target) == name;
    link = graph.next(*link);
    if (is_key && link != nullptr) return link->target;
  }
  return {};
}

std::optional<Shape> torch_size(const Graph& graph, Value size) {
  return shape_of(graph, graph.at(graph.at(size, kArguments), 0));
}

template <class Visit>
bool for_each_pair(const Graph& graph, Value dict, const Visit& visit) {
  Value key;
  for (const Link* link = graph.first(dict); link != nullptr; link = graph.next(*link)) {
    if (link->role == Role::key) key = link->target;
    if (link->role == Role::value && !visit(key, link->target)) return false;
  }
  return dict.kind() == Kind::collection;
}

bool is_count(Value value) { return value.kind() == Kind::integer && value.number() >= 0; }

}  // namespace

std::optional<std::vector<DcpItem>> dcp_items(Bytes metadata) {
  Input input;
  input.supply(metadata);
  pickle::Walker walker;
  if (metadata.size() > kMaxDcpMetadataSize || walker.walk(input) != Step::finished)
    return std::nullopt;
  const Graph& graph = walker.graph();
  std::map<std::string_view, Value> sizes;
  const auto add_size = [&](Value name, Value about) {
    sizes[graph.text(name)] = field(graph, about, "size");
    return true;
  };
  std::vector<DcpItem> items;
  const auto add_item = [&](Value index, Value place) {
    const Value offset = field(graph, place, "offset");
    const Value length = field(graph, place, "length");
    DcpItem item{std::string(graph.text(field(graph, index, "fqn"))),
                 std::string(graph.text(field(graph, place, "relative_path"))),
                 static_cast<uint64_t>(offset.number()), static_cast<uint64_t>(length.number())};
    const auto size = sizes.find(item.name);
    if (!is_count(offset) || !is_count(length) || size == sizes.end()) return false;
    if (const std::optional<Shape> whole = torch_size(graph, size->second)) {
      const std::optional<Shape> origin = torch_size(graph, field(graph, index, "offset"));
      if (!origin || origin->size() != whole->size()) return false;
      item.box = {*whole, *origin};
    }
    items.push_back(std::move(item));
    return items.size() <= kMaxTensors;
  };
  const bool is_understood =
      for_each_pair(graph, field(graph, walker.root(), "state_dict_metadata"), add_size) &&
      for_each_pair(graph, field(graph, walker.root(), "storage_data"), add_item);
  return is_understood ? std::optional(std::move(items)) : std::nullopt;
}

}  // namespace ckptfs::formats
