#include "types.h"

#include <array>
#include <bit>
#include <charconv>

namespace ckptfs::formats {

std::optional<NumpyType> numpy_type(char byte_order, std::string_view code) {
  if (code.empty() || std::string_view("biufcmMSUV").find(code[0]) == code.npos) return {};
  const char kind = code[0];
  uint32_t size = 0;
  if (std::from_chars(code.data() + 1, code.data() + code.size(), size).ec != std::errc())
    return {};
  if (kind == 'U') return NumpyType{.item_size = uint64_t{size} * 4};
  const uint32_t width = kind == 'c' ? size / 2 : size;
  if (kind == 'S' || kind == 'V' || byte_order == '>' || width > 8 || !std::has_single_bit(width)) {
    return NumpyType{.item_size = size};
  }
  return NumpyType{{static_cast<uint8_t>(width), kind == 'f' || kind == 'c'}, size};
}

std::string numpy_dtype(char byte_order, std::string_view code) {
  static constexpr std::array kKinds = {"int", "uint", "float", "complex"};
  const std::optional<NumpyType> type = numpy_type(byte_order, code);
  const size_t kind = type ? std::string_view("iufc").find(code[0]) : code.npos;
  if (code == "b1") return "bool";
  if (kind == code.npos || type->element.width == 0)
    return byte_order + std::string(code.substr(0, 32));
  return kKinds[kind] + std::to_string(8 * type->item_size);
}

}  // namespace ckptfs::formats
