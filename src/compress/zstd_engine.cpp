#include <zstd.h>
#include <zstd_errors.h>

#include <new>
#include <string>

#include "compress/engine.hpp"
#include "compress/errors.hpp"

namespace seine::detail {
namespace {

struct FreeContext {
  void operator()(ZSTD_CCtx* context) const noexcept { ZSTD_freeCCtx(context); }
  void operator()(ZSTD_DCtx* context) const noexcept { ZSTD_freeDCtx(context); }
};

std::size_t check(std::size_t status) {
  if (!ZSTD_isError(status)) return status;
  if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) throw std::bad_alloc();
  Error(Errc::illegal_state, std::string("zstd: ") + ZSTD_getErrorName(status)).raise();
}

class ZstdCompressor final : public CompressEngine {
 public:
  ZstdCompressor(int level, int window_bits) : context_(ZSTD_createCCtx()) {
    if (!context_) throw std::bad_alloc();
    check(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, level));
    check(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_windowLog, window_bits));
    check(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1));
  }

  bool step(std::span<const std::byte>& input, std::span<std::byte>& room, Flush flush) override {
    const ZSTD_EndDirective mode = flush == Flush::none   ? ZSTD_e_continue
                                   : flush == Flush::sync ? ZSTD_e_flush
                                                          : ZSTD_e_end;
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{room.data(), room.size(), 0};
    const std::size_t left = check(ZSTD_compressStream2(context_.get(), &to, &from, mode));
    input = input.subspan(from.pos);
    room = room.subspan(to.pos);
    return input.empty() && (flush == Flush::none || left == 0);
  }

  void reset() override { check(ZSTD_CCtx_reset(context_.get(), ZSTD_reset_session_only)); }

 private:
  std::unique_ptr<ZSTD_CCtx, FreeContext> context_;
};

class ZstdDecompressor final : public DecompressEngine {
 public:
  explicit ZstdDecompressor(int max_window_bits)
      : context_(ZSTD_createDCtx()), max_window_bits_(max_window_bits) {
    if (!context_) throw std::bad_alloc();
    check(ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, max_window_bits));
  }

  Result<bool> step(std::span<const std::byte>& input, std::span<std::byte>& room) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{room.data(), room.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
    input = input.subspan(from.pos);
    room = room.subspan(to.pos);
    switch (ZSTD_getErrorCode(status)) {
      case ZSTD_error_no_error:
        return status == 0;
      case ZSTD_error_memory_allocation:
        throw std::bad_alloc();
      case ZSTD_error_checksum_wrong:
        return failure(bad_checksum(Format::zstd));
      case ZSTD_error_dictionary_wrong:
        return failure(needs_dictionary(Format::zstd));
      case ZSTD_error_frameParameter_windowTooLarge:
        return failure(window_too_large(Format::zstd, max_window_bits_));
      default:
        return failure(corrupt_stream(Format::zstd, ZSTD_getErrorName(status)));
    }
  }

  void reset() override { check(ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only)); }

 private:
  std::unique_ptr<ZSTD_DCtx, FreeContext> context_;
  int max_window_bits_;
};

}  // namespace

std::unique_ptr<CompressEngine> make_zstd_compressor(int level, int window_bits) {
  return std::make_unique<ZstdCompressor>(level, window_bits);
}

std::unique_ptr<DecompressEngine> make_zstd_decompressor(int max_window_bits) {
  return std::make_unique<ZstdDecompressor>(max_window_bits);
}

}  // namespace seine::detail
