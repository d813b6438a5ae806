#include "codec/zstd_frame.h"

#define ZSTD_STATIC_LINKING_ONLY  // For the name of one parameter; only stable functions are
                                  // called.
#include <zstd.h>

#include <memory>

#include "exponent_frame.h"

namespace ckptfs::codec {
namespace {

using Compressor = std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)>;
using Decompressor = std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)>;

constexpr std::string_view kFrameMagic = "\x28\xb5\x2f\xfd";

Compressor make_compressor(ZstdMode mode) {
  Compressor compressor(ZSTD_createCCtx(), &ZSTD_freeCCtx);
  CHECK(compressor != nullptr);
  // A parameter that another zstd refuses costs space or time, never correctness.
  const auto set = [&](ZSTD_cParameter parameter, int value) {
    ZSTD_CCtx_setParameter(compressor.get(), parameter, value);
  };
  set(ZSTD_c_compressionLevel, 1);
  if (mode == ZstdMode::huffman_only) {
    // The match finder strides over a whole block at once, so it needs no table to speak of.
    set(ZSTD_c_strategy, ZSTD_fast);
    set(ZSTD_c_targetLength, ZSTD_BLOCKSIZE_MAX);
    set(ZSTD_c_hashLog, ZSTD_HASHLOG_MIN);
    set(ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
  }
  return compressor;
}

}  // namespace

size_t frame_bound(size_t plain_size) { return ZSTD_compressBound(plain_size); }

size_t compress_frame(Bytes plain, ZstdMode mode, MutableBytes frame) {
  if (mode == ZstdMode::huffman_only) {
    if (const size_t size = write_exponent_frame(plain, frame)) return size;
  }
  thread_local const Compressor huffman_only = make_compressor(ZstdMode::huffman_only);
  thread_local const Compressor level_1 = make_compressor(ZstdMode::level_1);
  const Compressor& compressor = mode == ZstdMode::huffman_only ? huffman_only : level_1;
  const size_t size =
      ZSTD_compress2(compressor.get(), frame.data(), frame.size(), plain.data(), plain.size());
  CHECK(!ZSTD_isError(size));
  return size;
}

Status decompress_frame(Bytes frame, MutableBytes plain) {
  // zstd would also take several frames, skippable ones, and the formats from before 1.0.
  if (!text_of(frame).starts_with(kFrameMagic) ||
      ZSTD_findFrameCompressedSize(frame.data(), frame.size()) != frame.size()) {
    return fail(Errc::corrupt, "chunk has a malformed zstd frame");
  }
  thread_local const Decompressor decompressor(ZSTD_createDCtx(), &ZSTD_freeDCtx);
  CHECK(decompressor != nullptr);
  const size_t size = ZSTD_decompressDCtx(decompressor.get(), plain.data(), plain.size(),
                                          frame.data(), frame.size());
  if (ZSTD_isError(size)) {
    return fail(Errc::corrupt, "chunk has a bad zstd frame: {}", ZSTD_getErrorName(size));
  }
  if (size != plain.size()) {
    return fail(Errc::corrupt, "chunk has a zstd frame of {} bytes, not {}", size, plain.size());
  }
  return {};
}

}  // namespace ckptfs::codec
