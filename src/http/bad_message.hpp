#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "seine/base/text.hpp"
#include "seine/http/detail/wire.hpp"

namespace seine::http::detail {

[[noreturn, gnu::cold, gnu::noinline]] inline void malformed(std::string_view what,
                                                             int status = 400) {
  throw BadMessage{.status = status, .error = {Errc::malformed_input, std::string(what)}};
}

[[noreturn, gnu::cold, gnu::noinline]] inline void malformed(std::string_view what,
                                                             std::string_view culprit,
                                                             int status = 400) {
  malformed(std::string(what) + ": " + quote(culprit), status);
}

[[noreturn, gnu::cold, gnu::noinline]] inline void too_large(int status, std::string_view what,
                                                             std::string_view option,
                                                             std::uint64_t limit) {
  throw BadMessage{
      .status = status,
      .error = {Errc::frame_too_long, std::string(what) + ": option " + std::string(option) +
                                          " is " + std::to_string(limit)}};
}

}  // namespace seine::http::detail
