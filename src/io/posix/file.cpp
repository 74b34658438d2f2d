#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "io/posix/calls.hpp"
#include "io/system.hpp"

namespace seine::io {

Result<Descriptor> duplicate(NativeHandle descriptor) {
  Descriptor copy(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  if (!copy) return system_failure("duplicate a descriptor");
  return copy;
}

Result<Descriptor> inherit(NativeHandle descriptor) {
  if (::fcntl(descriptor, F_SETFD, FD_CLOEXEC) < 0) return failure(system_code());
  return Descriptor(descriptor);
}

std::int64_t process_id() noexcept { return ::getpid(); }

std::optional<std::uint32_t> user_id() noexcept { return ::geteuid(); }

void unset_variable(const char* name) { ::unsetenv(name); }

Result<Descriptor> open_file(const std::string& path) {
  if (path.contains('\0')) return failure({Errc::invalid_argument, "the path has a NUL in it"});
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  Descriptor file(retry_interrupted(
      [&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY); }));
  if (!file) return failure(system_code());
  return file;
}

Result<std::uint64_t> file_size(const Descriptor& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) < 0) return failure(system_code());
  if (S_ISDIR(status.st_mode)) return failure(std::errc::is_a_directory);
  if (!S_ISREG(status.st_mode)) return failure({Errc::invalid_argument, "not a regular file"});
  return static_cast<std::uint64_t>(status.st_size);
}

Result<std::size_t> read_file(const Descriptor& file, std::uint64_t offset,
                              std::span<std::byte> into) {
  const ssize_t count = retry_interrupted(
      [&] { return ::pread(file.get(), into.data(), into.size(), static_cast<off_t>(offset)); });
  if (count < 0) return system_failure("read a file");
  return static_cast<std::size_t>(count);
}

}  // namespace seine::io
