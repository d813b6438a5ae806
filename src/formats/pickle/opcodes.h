#pragma once

#include <array>
#include <cstdint>

// The opcodes that protocols 1 to 5 write, grouped by what they do to the shape of the result.
namespace ckptfs::formats::pickle {

enum class Action : uint8_t {
  invalid,
  nothing,
  stop,
  // These push a value that the opcode spells out.
  opaque,
  small_integer,
  long_integer,
  decimal,
  text,
  bytes,
  global,
  // These rearrange the stack and the memo.
  mark,
  drop,
  duplicate,
  put,
  memoize,
  get,
  // These make or fill an object from operands on the stack.
  stack_global,
  tuple,
  collection,
  call,
  persistent,
  append,
  set_items,
  set_state,
};

constexpr int8_t kToMark = -1;

struct Opcode {
  Action action = Action::invalid;
  uint8_t argument_size = 0;  // The little-endian number that follows: a value or a length.
  int8_t operands = 0;        // How many values it takes off the stack, or kToMark.
};

inline constexpr std::array<Opcode, 256> kOpcodes = [] {
  std::array<Opcode, 256> table{};
  table[0x80] = {Action::nothing, 1};              // PROTO
  table[0x95] = {Action::nothing, 8};              // FRAME
  table[0x98] = {Action::nothing};                 // READONLY_BUFFER
  table['.'] = {Action::stop, 0, 1};               // STOP
  table['N'] = {Action::opaque};                   // NONE
  table[0x88] = {Action::opaque};                  // NEWTRUE
  table[0x89] = {Action::opaque};                  // NEWFALSE
  table[0x97] = {Action::opaque};                  // NEXT_BUFFER
  table['G'] = {Action::opaque, 8};                // BINFLOAT
  table[0x82] = {Action::opaque, 1};               // EXT1
  table[0x83] = {Action::opaque, 2};               // EXT2
  table[0x84] = {Action::opaque, 4};               // EXT4
  table['K'] = {Action::small_integer, 1};         // BININT1
  table['M'] = {Action::small_integer, 2};         // BININT2
  table['J'] = {Action::small_integer, 4};         // BININT
  table[0x8a] = {Action::long_integer, 1};         // LONG1
  table[0x8b] = {Action::long_integer, 4};         // LONG4
  table['I'] = {Action::decimal};                  // INT
  table['L'] = {Action::decimal};                  // LONG
  table[0x8c] = {Action::text, 1};                 // SHORT_BINUNICODE
  table['X'] = {Action::text, 4};                  // BINUNICODE
  table[0x8d] = {Action::text, 8};                 // BINUNICODE8
  table['U'] = {Action::text, 1};                  // SHORT_BINSTRING
  table['T'] = {Action::text, 4};                  // BINSTRING
  table['C'] = {Action::bytes, 1};                 // SHORT_BINBYTES
  table['B'] = {Action::bytes, 4};                 // BINBYTES
  table[0x8e] = {Action::bytes, 8};                // BINBYTES8
  table[0x96] = {Action::bytes, 8};                // BYTEARRAY8
  table['c'] = {Action::global};                   // GLOBAL
  table['('] = {Action::mark};                     // MARK
  table['0'] = {Action::drop, 0, 1};               // POP
  table['1'] = {Action::drop, 0, kToMark};         // POP_MARK
  table['2'] = {Action::duplicate};                // DUP
  table['q'] = {Action::put, 1};                   // BINPUT
  table['r'] = {Action::put, 4};                   // LONG_BINPUT
  table[0x94] = {Action::memoize};                 // MEMOIZE
  table['h'] = {Action::get, 1};                   // BINGET
  table['j'] = {Action::get, 4};                   // LONG_BINGET
  table[0x93] = {Action::stack_global, 0, 2};      // STACK_GLOBAL
  table[')'] = {Action::tuple};                    // EMPTY_TUPLE
  table[0x85] = {Action::tuple, 0, 1};             // TUPLE1
  table[0x86] = {Action::tuple, 0, 2};             // TUPLE2
  table[0x87] = {Action::tuple, 0, 3};             // TUPLE3
  table['t'] = {Action::tuple, 0, kToMark};        // TUPLE
  table[']'] = {Action::collection};               // EMPTY_LIST
  table['}'] = {Action::collection};               // EMPTY_DICT
  table[0x8f] = {Action::collection};              // EMPTY_SET
  table[0x91] = {Action::collection, 0, kToMark};  // FROZENSET
  table['R'] = {Action::call, 0, 2};               // REDUCE
  table[0x81] = {Action::call, 0, 2};              // NEWOBJ
  table[0x92] = {Action::call, 0, 3};              // NEWOBJ_EX
  table['Q'] = {Action::persistent, 0, 1};         // BINPERSID
  table['a'] = {Action::append, 0, 1};             // APPEND
  table['e'] = {Action::append, 0, kToMark};       // APPENDS
  table[0x90] = {Action::append, 0, kToMark};      // ADDITEMS
  table['s'] = {Action::set_items, 0, 2};          // SETITEM
  table['u'] = {Action::set_items, 0, kToMark};    // SETITEMS
  table['b'] = {Action::set_state, 0, 1};          // BUILD
  return table;
}();

}  // namespace ckptfs::formats::pickle
