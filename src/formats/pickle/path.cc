#include "path.h"

namespace ckptfs::formats::pickle {
namespace {

constexpr int kMaxSteps = 64;

bool is_key(Value value) { return value.kind() == Kind::text || value.kind() == Kind::integer; }

std::string key_text(const Graph& graph, Value key) {
  return key.kind() == Kind::text ? std::string(graph.text(key)) : std::to_string(key.number());
}

// Whether the value has no items or state yet. A container that is to get just one item has no mark
// after it.
bool is_unfilled(const Graph& graph, Value value) {
  if (value.kind() == Kind::collection) return graph.first(value) == nullptr;
  if (value.kind() != Kind::instance) return false;
  const Link* arguments = graph.next(*graph.first(value));
  return graph.first(arguments->target) == nullptr && graph.next(*arguments) == nullptr;
}

}  // namespace

// Goes down the stack, from each value to the one that it will become a part of.
std::string path_on_stack(const Walker& walker, size_t index) {
  const Graph& graph = walker.graph();
  const std::span<const Value> stack = walker.stack();
  std::span<const size_t> marks = walker.marks();
  std::string path;
  const auto prepend = [&](const std::string& part) {
    path = path.empty() ? part : part + "." + path;
  };
  for (int step = 0; step < kMaxSteps && path.size() <= kMaxNameSize; ++step) {
    if (index == 0) return path;
    if (!marks.empty() && marks.back() > index) {
      marks = marks.first(marks.size() - 1);
      continue;
    }
    const size_t start = marks.empty() ? 0 : marks.back();
    const size_t position = index - start;
    const Value before = position > 0 ? stack[index - 1] : Value();
    const Value second_before = position > 1 ? stack[index - 2] : Value();
    if (before.kind() == Kind::global || is_unfilled(graph, before)) {
      index -= 1;
    } else if (is_key(before) && graph.text(second_before) == "builtins.tuple") {
      index -= 2;  // Paddle pairs each tensor with an internal name.
    } else if (is_key(before) && is_unfilled(graph, second_before)) {
      prepend(key_text(graph, before));
      index -= 2;
    } else {
      prepend(is_key(before) ? key_text(graph, before) : std::to_string(position));
      if (start == 0) return path;
      // A tuple has no container below its mark, so its key may be there.
      index = is_key(stack[start - 1]) ? start : start - 1;
      marks = marks.first(marks.size() - 1);
    }
  }
  return {};
}

}  // namespace ckptfs::formats::pickle
