#include "walker.h"

#include <charconv>
#include <string>

namespace ckptfs::formats::pickle {
namespace {

constexpr size_t kMaxIntegerSize = 7;

Value signed_integer(Bytes digits) {
  if (digits.empty()) return {Kind::integer, 0};
  const size_t unused_bits = 64 - 8 * digits.size();
  const auto high = static_cast<int64_t>(little_endian(digits, 0, digits.size()) << unused_bits);
  return {Kind::integer, high >> unused_bits};
}

}  // namespace

Step Walker::walk(Input& input, const OnBytes& on_bytes) {
  Step step = Step::advanced;
  while (step == Step::advanced && !graph_.full()) step = read_opcode(input, on_bytes);
  return graph_.full() ? Step::unknown : step;
}

Step Walker::read_opcode(Input& input, const OnBytes& on_bytes) {
  const auto code = input.peek(1);
  if (!code) return Step::needs_input;
  const Opcode& opcode = kOpcodes[code->front()];
  const auto head = input.peek(1 + opcode.argument_size);
  if (!head) return Step::needs_input;
  const uint64_t argument = little_endian(*head, 1, opcode.argument_size);

  switch (opcode.action) {
    case Action::long_integer:
    case Action::text: return read_counted(input, opcode, argument);
    case Action::bytes: {
      input.consume(head->size());
      const uint64_t offset = input.offset();
      return advanced_if(input.jump(argument) && (!on_bytes || on_bytes(offset, argument)) &&
                         push({}));
    }
    case Action::global: return read_global(input);
    case Action::decimal: return read_decimal(input);
    default: break;
  }
  input.consume(head->size());
  if (!take_operands(opcode.operands)) return Step::unknown;
  if (opcode.action != Action::stop) return advanced_if(apply(opcode, argument));
  root_ = operands_[0];
  return Step::finished;
}

Step Walker::read_counted(Input& input, const Opcode& opcode, uint64_t length) {
  const size_t head_size = 1 + opcode.argument_size;
  const bool is_text = opcode.action == Action::text;
  if (length > (is_text ? kMaxTextSize : kMaxIntegerSize)) {
    input.consume(head_size);
    return advanced_if(input.jump(length) && push({}));
  }
  const auto all = input.peek(head_size + length);
  if (!all) return Step::needs_input;
  const Bytes body = all->subspan(head_size);
  const Value value = is_text ? graph_.add_text(Kind::text, text_of(body)) : signed_integer(body);
  input.consume(all->size());
  return advanced_if(push(value));
}

// The module and the name each end with a newline.
Step Walker::read_global(Input& input) {
  size_t module_end = 0;
  for (size_t at = 1; at <= kMaxTextSize; ++at) {
    const auto bytes = input.peek(at + 1);
    if (!bytes) return Step::needs_input;
    if (bytes->back() != '\n') continue;
    if (module_end == 0) {
      module_end = at;
      continue;
    }
    const std::string_view lines = text_of(bytes->first(at));
    const Value global = make_global(lines.substr(1, module_end - 1), lines.substr(module_end + 1));
    input.consume(at + 1);
    return advanced_if(push(global));
  }
  return Step::unknown;
}

// Protocol 1 spells bools, and integers beyond 32 bits, as a line of digits.
Step Walker::read_decimal(Input& input) {
  for (size_t at = 1; at <= kMaxTextSize; ++at) {
    const auto bytes = input.peek(at + 1);
    if (!bytes) return Step::needs_input;
    if (bytes->back() != '\n') continue;
    const std::string_view digits = text_of(*bytes).substr(1, at - 1);
    int64_t number = 0;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    const bool is_bool = digits == "00" || digits == "01";
    const Value value(Kind::integer, number);
    const bool fits = parsed.ec == std::errc() && value.number() == number;
    input.consume(at + 1);
    return advanced_if(push(fits && !is_bool ? value : Value()));
  }
  return Step::unknown;
}

bool Walker::take_operands(int count) {
  const size_t above_mark = stack_.size() - (marks_.empty() ? 0 : marks_.back());
  const size_t taken = count == kToMark ? above_mark : static_cast<size_t>(count);
  if (taken > above_mark || (count == kToMark && marks_.empty())) return false;
  if (count == kToMark) marks_.pop_back();
  operands_.assign(stack_.end() - static_cast<ptrdiff_t>(taken), stack_.end());
  stack_.resize(stack_.size() - taken);
  return true;
}

bool Walker::apply(const Opcode& opcode, uint64_t argument) {
  switch (opcode.action) {
    case Action::nothing:
    case Action::drop: return true;
    case Action::opaque: return push({});
    // Only the widest of these is signed, and only it can reach the sign bit.
    case Action::small_integer: return push({Kind::integer, static_cast<int32_t>(argument)});
    case Action::mark: marks_.push_back(stack_.size()); return marks_.size() <= kMaxStackSize;
    case Action::duplicate: return !stack_.empty() && push(stack_.back());
    case Action::put: return remember_top(argument);
    case Action::memoize: return remember_top(memo_.size());
    case Action::get: return argument < memo_.size() && push(memo_[argument]);
    case Action::stack_global:
      return push(make_global(graph_.text(operands_[0]), graph_.text(operands_[1])));
    case Action::tuple: return push(make(Kind::tuple, Role::item, Role::item));
    case Action::collection: return push(make(Kind::collection, Role::item, Role::item));
    case Action::call: return push(make(Kind::instance, Role::callee, Role::arguments));
    case Action::persistent:
      persistent_ids_.push_back(operands_[0]);
      return push(make(Kind::persistent, Role::item, Role::item));
    case Action::append: return fill_top(Role::item, Role::item);
    case Action::set_items: return operands_.size() % 2 == 0 && fill_top(Role::key, Role::value);
    case Action::set_state: return fill_top(Role::state, Role::state);
    default: return false;
  }
}

bool Walker::remember_top(uint64_t index) {
  if (stack_.empty() || index >= kMaxMemoSize) return false;
  if (index >= memo_.size()) memo_.resize(index + 1);
  memo_[index] = stack_.back();
  return true;
}

bool Walker::fill_top(Role even, Role odd) {
  if (stack_.empty()) return false;
  for (size_t i = 0; i < operands_.size(); ++i) {
    graph_.link(stack_.back(), i % 2 == 0 ? even : odd, operands_[i]);
  }
  return true;
}

Value Walker::make(Kind kind, Role first, Role rest) {
  const Value object = graph_.add_object(kind);
  for (size_t i = 0; i < operands_.size(); ++i) {
    graph_.link(object, i == 0 ? first : rest, operands_[i]);
  }
  return object;
}

Value Walker::make_global(std::string_view module, std::string_view name) {
  return graph_.add_text(Kind::global, std::string(module).append(".").append(name));
}

bool Walker::push(Value value) {
  if (stack_.size() == kMaxStackSize) return false;
  stack_.push_back(value);
  return true;
}

}  // namespace ckptfs::formats::pickle
