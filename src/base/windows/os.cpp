#include "base/os.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <new>

namespace seine::detail {
namespace {

using enum std::errc;

struct Meaning {
  int code;
  std::errc condition;
  /// Null where the C library has words for the condition.
  const char* text = nullptr;
};

constexpr auto meanings = std::to_array<Meaning>({
    {WSAEADDRINUSE, address_in_use, "address already in use"},
    {WSAEADDRNOTAVAIL, address_not_available, "cannot assign requested address"},
    {WSAEAFNOSUPPORT, address_family_not_supported, "address family not supported by protocol"},
    {WSAEALREADY, connection_already_in_progress, "operation already in progress"},
    {WSAECONNABORTED, connection_aborted, "software caused connection abort"},
    {WSAECONNREFUSED, connection_refused, "connection refused"},
    {WSAECONNRESET, connection_reset, "connection reset by peer"},
    {WSAEDESTADDRREQ, destination_address_required, "destination address required"},
    {WSAEHOSTUNREACH, host_unreachable, "no route to host"},
    {WSAEINPROGRESS, operation_in_progress, "operation now in progress"},
    {WSAEISCONN, already_connected, "transport endpoint is already connected"},
    {WSAEMSGSIZE, message_size, "message too long"},
    {WSAENETDOWN, network_down, "network is down"},
    {WSAENETRESET, network_reset, "network dropped connection on reset"},
    {WSAENETUNREACH, network_unreachable, "network is unreachable"},
    {WSAENOBUFS, no_buffer_space, "no buffer space available"},
    {WSAENOPROTOOPT, no_protocol_option, "protocol not available"},
    {WSAENOTCONN, not_connected, "transport endpoint is not connected"},
    {WSAENOTSOCK, not_a_socket, "socket operation on non-socket"},
    {WSAEOPNOTSUPP, operation_not_supported, "operation not supported"},
    {WSAEPROTONOSUPPORT, protocol_not_supported, "protocol not supported"},
    {WSAEPROTOTYPE, wrong_protocol_type, "protocol wrong type for socket"},
    {WSAETIMEDOUT, timed_out, "connection timed out"},
    {ERROR_OPERATION_ABORTED, operation_canceled, "operation canceled"},
    {ERROR_NOT_ENOUGH_MEMORY, not_enough_memory, "cannot allocate memory"},
    {ERROR_OUTOFMEMORY, not_enough_memory},
    {ERROR_NO_SYSTEM_RESOURCES, not_enough_memory},
    {WSAEACCES, permission_denied},
    {WSAEBADF, bad_file_descriptor},
    {WSAEFAULT, bad_address},
    {WSAEINTR, interrupted},
    {WSAEINVAL, invalid_argument},
    {WSAEMFILE, too_many_files_open},
    {WSAESHUTDOWN, broken_pipe},
    {WSAEWOULDBLOCK, resource_unavailable_try_again},
    {ERROR_ACCESS_DENIED, permission_denied},
    {ERROR_BROKEN_PIPE, broken_pipe},
    {ERROR_FILENAME_EXCED_RANGE, filename_too_long},
    {ERROR_FILE_NOT_FOUND, no_such_file_or_directory},
    {ERROR_INVALID_HANDLE, bad_file_descriptor},
    {ERROR_INVALID_NAME, no_such_file_or_directory},
    {ERROR_INVALID_PARAMETER, invalid_argument},
    {ERROR_PATH_NOT_FOUND, no_such_file_or_directory},
    {ERROR_TOO_MANY_OPEN_FILES, too_many_files_open},
});

std::string words_for(std::errc condition) {
  const auto found = std::ranges::find(meanings, condition, &Meaning::condition);
  return found != meanings.end() && found->text ? found->text
                                                : std::make_error_code(condition).message();
}

class Category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "windows"; }

  [[nodiscard]] std::string message(int code) const override {
    const auto found = std::ranges::find(meanings, code, &Meaning::code);
    return found != meanings.end() ? words_for(found->condition)
                                   : std::system_category().message(code);
  }

  [[nodiscard]] std::error_condition default_error_condition(int code) const noexcept override {
    const auto found = std::ranges::find(meanings, code, &Meaning::code);
    return found != meanings.end() ? found->condition : std::error_condition(code, *this);
  }
};

}  // namespace

const std::error_category& os_category() noexcept {
  // Never destroyed, since the loops of a static group still make errors while the program exits.
  alignas(Category) static std::byte storage[sizeof(Category)];
  static const Category* const category = ::new (storage) Category;
  return *category;
}

void close_handle(NativeHandle handle) noexcept {
  if (::closesocket(handle) == 0) return;
  if (last_error() == WSAENOTSOCK || last_error() == WSANOTINITIALISED)
    ::CloseHandle(to_handle(handle));
}

void release_free_pages() noexcept {}

std::string message_of(std::error_code code) {
  // The C library says "Unknown error" for all that concerns sockets.
  return code.category() == std::generic_category() ? words_for(std::errc{code.value()})
                                                    : code.message();
}

}  // namespace seine::detail
