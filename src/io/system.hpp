#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/socket_type.hpp"
#include "seine/base/address.hpp"
#include "seine/base/descriptor.hpp"
#include "seine/base/error.hpp"
#include "seine/base/socket_options.hpp"

/// What Seine asks of the operating system outside a loop's back end.
namespace seine::io {

/// The CPUs that the calling thread may run on.
std::vector<unsigned> allowed_cpus();

/// The process's CPU quota, rounded up, as the cgroup files under `root` give it, on Linux.
std::optional<std::size_t> cpu_quota(const std::filesystem::path& root = "/");

/// What to keep of a thread's name where the system limits it: the end, which has its index.
inline const char* end_of_name(const std::string& name, std::size_t longest) noexcept {
  return name.c_str() + (name.size() > longest ? name.size() - longest : 0);
}

void name_this_thread(const std::string& name);
bool can_pin_threads() noexcept;
Result<void> pin_this_thread(std::span<const unsigned> cpus);

/// Asks the system's resolver, and blocks.
Result<std::vector<Address>> look_up(const std::string& host, std::uint16_t port);

/// Checks that a user's descriptor is a socket of `type`. Makes it non-blocking and close-on-exec.
Result<void> prepare_for_adoption(const Descriptor& socket, SocketType type = SocketType::stream);

/// A close-on-exec copy of a socket.
Result<Descriptor> duplicate(NativeHandle descriptor);

/// Takes over a descriptor that the parent process left open, and makes it close-on-exec.
Result<Descriptor> inherit(NativeHandle descriptor);

std::int64_t process_id() noexcept;

/// The effective one. Windows has none.
std::optional<std::uint32_t> user_id() noexcept;
void unset_variable(const char* name);

/// Opens a file for reading.
Result<Descriptor> open_file(const std::string& path);

/// Fails for anything but a regular file.
Result<std::uint64_t> file_size(const Descriptor& file);

/// Gives how many bytes it has read, which is zero only at the end of the file.
Result<std::size_t> read_file(const Descriptor& file, std::uint64_t offset,
                              std::span<std::byte> into);

/// Whether the kernel takes `options`, tried on a socket that is never used.
Result<void> check_options(const SocketOptions& options, Address::Family family);

}  // namespace seine::io
