#include "seine/http2/error.hpp"

#include <nghttp2/nghttp2.h>

#include <cstddef>
#include <new>
#include <string>

namespace seine::http2 {
namespace {

class Category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "HTTP/2"; }

  [[nodiscard]] std::string message(int code) const override {
    const auto number = static_cast<std::uint32_t>(code);
    if (number > NGHTTP2_HTTP_1_1_REQUIRED) return "code " + std::to_string(number);
    return nghttp2_http2_strerror(number);
  }

  /// So a handler that knows only HTTP/1.1 sees what it would there when the peer gives up.
  [[nodiscard]] std::error_condition default_error_condition(int /*code*/) const noexcept override {
    return std::errc::connection_reset;
  }
};

}  // namespace

std::error_code make_error_code(ErrorCode code) noexcept {
  // Never destroyed, since the loops of a static group still make errors while the program exits.
  alignas(Category) static std::byte storage[sizeof(Category)];
  static const Category* const category = ::new (storage) Category;
  return {static_cast<int>(code), *category};
}

}  // namespace seine::http2
