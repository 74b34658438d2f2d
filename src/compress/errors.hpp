#pragma once

#include <cstddef>
#include <string_view>

#include "seine/base/error.hpp"
#include "seine/compress/format.hpp"

namespace seine::detail {

Error corrupt_stream(compress::Format format, std::string_view cause);
Error wrong_format(compress::Format format, std::string_view cause);
Error bad_checksum(compress::Format format);
Error needs_dictionary(compress::Format format);
Error window_too_large(compress::Format format, int max_window_bits);
Error trailing_garbage(compress::Format format);
Error truncated_stream(compress::Format format);

/// Each throws `Errc::invalid_option` if the option is out of range.
void check_format(compress::Format format);
void check_option(compress::Format format, std::string_view name, int value, int least, int most);
void check_max_piece(std::size_t max_piece, std::size_t least);

}  // namespace seine::detail
