#include "types.h"

#include <utility>

namespace ckptfs::formats {

std::optional<StorageType> storage_type(std::string_view global) {
  static constexpr std::pair<std::string_view, StorageType> kClasses[] = {
      {"FloatStorage", {{4, true}, 4, "float32"}},
      {"BFloat16Storage", {{2, true}, 2, "bfloat16"}},
      {"HalfStorage", {{2, true}, 2, "float16"}},
      {"DoubleStorage", {{8, true}, 8, "float64"}},
      {"ComplexFloatStorage", {{4, true}, 8, "complex64"}},
      {"ComplexDoubleStorage", {{8, true}, 16, "complex128"}},
      {"LongStorage", {{8, false}, 8, "int64"}},
      {"IntStorage", {{4, false}, 4, "int32"}},
      {"ShortStorage", {{2, false}, 2, "int16"}},
      {"CharStorage", {{1, false}, 1, "int8"}},
      {"ByteStorage", {{1, false}, 1, "uint8"}},
      {"BoolStorage", {{1, false}, 1, "bool"}},
      {"QInt32Storage", {{4, false}, 4, "qint32"}},
      {"QInt8Storage", {{1, false}, 1, "qint8"}},
      {"QUInt8Storage", {{1, false}, 1, "quint8"}},
      {"QUInt4x2Storage", {{1, false}, 1, "quint4x2"}},
      {"QUInt2x4Storage", {{1, false}, 1, "quint2x4"}},
      {"UntypedStorage", {}},
  };
  if (!global.starts_with("torch.")) return std::nullopt;
  const std::string_view class_name = global.substr(global.rfind('.') + 1);
  for (const auto& [name, type] : kClasses) {
    if (name == class_name) return type;
  }
  return std::nullopt;
}

Element dtype_element(std::string_view global) {
  static constexpr std::pair<std::string_view, Element> kPrefixes[] = {
      {"torch.float8_", {1, true}}, {"torch.complex32", {2, true}}, {"torch.bcomplex32", {2, true}},
      {"torch.uint16", {2, false}}, {"torch.uint32", {4, false}},   {"torch.uint64", {8, false}},
      {"torch.bits16", {2, false}}, {"torch.bits", {1, false}},
  };
  for (const auto& [prefix, element] : kPrefixes) {
    if (global.starts_with(prefix)) return element;
  }
  return {};
}

}  // namespace ckptfs::formats
