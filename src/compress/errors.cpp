#include "compress/errors.hpp"

#include <string>

namespace seine::detail {

using compress::Format;

namespace {

std::string stream_of(Format format) { return std::string(to_string(format)) + " stream"; }

}  // namespace

Error corrupt_stream(Format format, std::string_view cause) {
  return {Errc::malformed_input, "corrupt " + stream_of(format) + ": " + std::string(cause)};
}

Error wrong_format(Format format, std::string_view cause) {
  return {Errc::malformed_input, "not a " + stream_of(format) + ": " + std::string(cause)};
}

Error bad_checksum(Format format) {
  return corrupt_stream(format, "the checksum does not match the data");
}

Error needs_dictionary(Format format) {
  return {Errc::malformed_input,
          "the " + stream_of(format) + " needs a preset dictionary, which is not supported"};
}

Error window_too_large(Format format, int max_window_bits) {
  return {Errc::output_too_large, "the " + stream_of(format) +
                                      " demands too large a window: option max_window_bits is " +
                                      std::to_string(max_window_bits)};
}

Error trailing_garbage(Format format) {
  return {Errc::malformed_input, "trailing garbage after the end of the " + stream_of(format)};
}

Error truncated_stream(Format format) {
  return {Errc::truncated_frame, "truncated " + stream_of(format) + ": the input ended inside it"};
}

void check_format(Format format) {
  if (format >= Format::gzip && format <= Format::brotli) return;
  Error(Errc::invalid_option, "option format is not a known format").raise();
}

void check_option(Format format, std::string_view name, int value, int least, int most) {
  if (value >= least && value <= most) return;
  Error(Errc::invalid_option, "option " + std::string(name) + " is " + std::to_string(value) +
                                  " but must be from " + std::to_string(least) + " to " +
                                  std::to_string(most) + " for " + std::string(to_string(format)))
      .raise();
}

void check_max_piece(std::size_t max_piece, std::size_t least) {
  if (max_piece >= least && max_piece <= std::size_t{1} << 30) return;
  Error(Errc::invalid_option, "option max_piece is " + std::to_string(max_piece) +
                                  " but must be from " + std::to_string(least) + " to 1 GiB")
      .raise();
}

}  // namespace seine::detail
