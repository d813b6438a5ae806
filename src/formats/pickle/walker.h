#pragma once

#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "formats/parser.h"
#include "graph.h"
#include "opcodes.h"

namespace ckptfs::formats::pickle {

constexpr size_t kMaxStackSize = 1 << 17;  // Bounds the open marks too.
constexpr size_t kMaxMemoSize = 3 << 18;

// Follows one pickle's opcodes and records the shape of its objects. It imports and calls
// nothing, and jumps over bytes and long strings.
class Walker {
 public:
  // Called with each byte string's place, before the string goes on the stack. Returning false ends
  // the walk.
  using OnBytes = std::function<bool(uint64_t offset, uint64_t size)>;

  // Reads as far as it can. Step::finished leaves `input` just after STOP.
  Step walk(Input& input, const OnBytes& on_bytes = {});

  const Graph& graph() const { return graph_; }
  Value root() const { return root_; }
  const std::deque<Value>& persistent_ids() const { return persistent_ids_; }
  std::span<const Value> stack() const { return stack_; }
  std::span<const size_t> marks() const { return marks_; }  // The stack's size at each open one.

 private:
  Step read_opcode(Input& input, const OnBytes& on_bytes);
  Step read_counted(Input& input, const Opcode& opcode, uint64_t length);
  Step read_global(Input& input);
  Step read_decimal(Input& input);
  bool take_operands(int count);
  bool apply(const Opcode& opcode, uint64_t argument);
  bool remember_top(uint64_t index);
  bool fill_top(Role even, Role odd);
  Value make(Kind kind, Role first, Role rest);
  Value make_global(std::string_view module, std::string_view name);
  bool push(Value value);

  Graph graph_;
  std::vector<Value> stack_;
  std::vector<Value> operands_;
  std::vector<size_t> marks_;
  std::deque<Value> memo_;
  std::deque<Value> persistent_ids_;
  Value root_;
};

}  // namespace ckptfs::formats::pickle
