#include "seine/codec/fixed_length.hpp"

#include <cstdint>

namespace seine {

FixedLengthDecoder::FixedLengthDecoder(const Options& options)
    : Decoder(SIZE_MAX),  // `length` bounds it.
      length_(options.length) {
  if (length_ == 0) Error(Errc::invalid_option, "option length must be at least 1").raise();
}

void FixedLengthDecoder::decode(Context& ctx, Bytes& input) {
  while (input.size() >= length_) {
    emit(ctx, input.take(length_));
    if (!may_go_on(ctx)) return;
  }
}

}  // namespace seine
