// Brotli's states cannot be reset, so each stream makes its own at its first step.

#include <brotli/decode.h>
#include <brotli/encode.h>

#include <cstdint>
#include <new>

#include "compress/engine.hpp"
#include "compress/errors.hpp"

namespace seine::detail {
namespace {

struct FreeState {
  void operator()(BrotliEncoderState* state) const noexcept { BrotliEncoderDestroyInstance(state); }
  void operator()(BrotliDecoderState* state) const noexcept { BrotliDecoderDestroyInstance(state); }
};

/// Calls one of the two streaming functions, whose last five parameters are the same.
template <class Function, class... Leading>
auto run(std::span<const std::byte>& input, std::span<std::byte>& room, Function function,
         Leading... leading) {
  std::size_t input_left = input.size();
  std::size_t room_left = room.size();
  const auto* from = reinterpret_cast<const std::uint8_t*>(input.data());
  auto* to = reinterpret_cast<std::uint8_t*>(room.data());
  const auto status = function(leading..., &input_left, &from, &room_left, &to, nullptr);
  input = input.last(input_left);
  room = room.last(room_left);
  return status;
}

/// From the first byte of a stream; see RFC 7932, section 9.1. The library has no limit to set.
int window_bits_of(std::byte first) {
  const int bits = std::to_integer<int>(first);
  if ((bits & 1) == 0) return 16;
  if (const int above_17 = bits >> 1 & 7; above_17 != 0) return 17 + above_17;
  const int above_8 = bits >> 4 & 7;
  // The pattern that the RFC reserves marks the large windows of an extension.
  if (above_8 == 1) return BROTLI_LARGE_MAX_WINDOW_BITS;
  return above_8 == 0 ? 17 : 8 + above_8;
}

class BrotliCompressor final : public CompressEngine {
 public:
  BrotliCompressor(int level, int window_bits)
      : level_(static_cast<std::uint32_t>(level)),
        window_bits_(static_cast<std::uint32_t>(window_bits)) {}

  bool step(std::span<const std::byte>& input, std::span<std::byte>& room, Flush flush) override {
    if (!state_) {
      state_.reset(BrotliEncoderCreateInstance(nullptr, nullptr, nullptr));
      if (!state_) throw std::bad_alloc();
      BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_QUALITY, level_);
      BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_LGWIN, window_bits_);
    }
    const BrotliEncoderOperation mode = flush == Flush::none   ? BROTLI_OPERATION_PROCESS
                                        : flush == Flush::sync ? BROTLI_OPERATION_FLUSH
                                                               : BROTLI_OPERATION_FINISH;
    // `Compressor` rules out misuse, which leaves only this cause.
    if (!run(input, room, BrotliEncoderCompressStream, state_.get(), mode)) throw std::bad_alloc();
    if (flush == Flush::finish) return BrotliEncoderIsFinished(state_.get()) != 0;
    return input.empty() && (flush == Flush::none || !BrotliEncoderHasMoreOutput(state_.get()));
  }

  void reset() override { state_.reset(); }

 private:
  std::unique_ptr<BrotliEncoderState, FreeState> state_;
  std::uint32_t level_;
  std::uint32_t window_bits_;
};

class BrotliDecompressor final : public DecompressEngine {
 public:
  explicit BrotliDecompressor(int max_window_bits) : max_window_bits_(max_window_bits) {}

  Result<bool> step(std::span<const std::byte>& input, std::span<std::byte>& room) override {
    if (!state_) {
      if (window_bits_of(input.front()) > max_window_bits_) {
        return failure(window_too_large(Format::brotli, max_window_bits_));
      }
      state_.reset(BrotliDecoderCreateInstance(nullptr, nullptr, nullptr));
      if (!state_) throw std::bad_alloc();
    }
    const BrotliDecoderResult status =
        run(input, room, BrotliDecoderDecompressStream, state_.get());
    if (status != BROTLI_DECODER_RESULT_ERROR) return status == BROTLI_DECODER_RESULT_SUCCESS;
    const BrotliDecoderErrorCode code = BrotliDecoderGetErrorCode(state_.get());
    if (code <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES &&
        code >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES) {
      throw std::bad_alloc();
    }
    return failure(corrupt_stream(Format::brotli, BrotliDecoderErrorString(code)));
  }

  void reset() override { state_.reset(); }

 private:
  std::unique_ptr<BrotliDecoderState, FreeState> state_;
  int max_window_bits_;
};

}  // namespace

std::unique_ptr<CompressEngine> make_brotli_compressor(int level, int window_bits) {
  return std::make_unique<BrotliCompressor>(level, window_bits);
}

std::unique_ptr<DecompressEngine> make_brotli_decompressor(int max_window_bits) {
  return std::make_unique<BrotliDecompressor>(max_window_bits);
}

}  // namespace seine::detail
