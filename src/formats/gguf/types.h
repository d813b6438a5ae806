#pragma once

#include "ckptfs/base/element.h"

namespace ckptfs::formats {

// One of ggml's tensor types. Those that are quantised pack many items into a block.
struct GgufType {
  uint32_t number = 0;
  uint16_t block_items = 0;
  uint16_t block_size = 0;
  Element element;
  const char* name = "";
};

inline constexpr GgufType kGgufTypes[] = {
    {0, 1, 4, {4, true}, "float32"},   {1, 1, 2, {2, true}, "float16"},
    {2, 32, 18, {}, "q4_0"},           {3, 32, 20, {}, "q4_1"},
    {6, 32, 22, {}, "q5_0"},           {7, 32, 24, {}, "q5_1"},
    {8, 32, 34, {}, "q8_0"},           {9, 32, 36, {}, "q8_1"},
    {10, 256, 84, {}, "q2_k"},         {11, 256, 110, {}, "q3_k"},
    {12, 256, 144, {}, "q4_k"},        {13, 256, 176, {}, "q5_k"},
    {14, 256, 210, {}, "q6_k"},        {15, 256, 292, {}, "q8_k"},
    {16, 256, 66, {}, "iq2_xxs"},      {17, 256, 74, {}, "iq2_xs"},
    {18, 256, 98, {}, "iq3_xxs"},      {19, 256, 50, {}, "iq1_s"},
    {20, 32, 18, {}, "iq4_nl"},        {21, 256, 110, {}, "iq3_s"},
    {22, 256, 82, {}, "iq2_s"},        {23, 256, 136, {}, "iq4_xs"},
    {24, 1, 1, {1, false}, "int8"},    {25, 1, 2, {2, false}, "int16"},
    {26, 1, 4, {4, false}, "int32"},   {27, 1, 8, {8, false}, "int64"},
    {28, 1, 8, {8, true}, "float64"},  {29, 256, 56, {}, "iq1_m"},
    {30, 1, 2, {2, true}, "bfloat16"}, {34, 256, 54, {}, "tq1_0"},
    {35, 256, 66, {}, "tq2_0"},        {39, 32, 17, {}, "mxfp4"},
    {40, 64, 36, {}, "nvfp4"},         {41, 128, 18, {}, "q1_0"},
    {42, 64, 18, {}, "q2_0"},
};

// Whether all writers give the type the size above. Forks of llama.cpp have used the newest numbers
// for types of their own, and the gguf package has another size for Q8_1.
constexpr bool has_agreed_size(const GgufType& type) {
  return type.number != 9 && type.number < 40;
}

}  // namespace ckptfs::formats
