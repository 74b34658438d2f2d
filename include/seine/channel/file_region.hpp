#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "seine/base/descriptor.hpp"
#include "seine/base/error.hpp"
#include "seine/buffer/bytes.hpp"

#pragma GCC visibility push(default)

namespace seine {

/// A range of an open file. Written to a TCP or Unix channel, it goes from the kernel's page cache
/// to the socket without a copy, or on Windows through a buffer.
///
///     ctx.write(FileRegion::open("video.mp4").value());
///
/// If the file has shrunk by the time that it is sent, the channel closes with
/// `Errc::file_truncated`. Opening and reading wait for the disk, on the calling thread.
///
/// Copies share the file, which closes with the last of them, and may be used on different threads.
class FileRegion {
 public:
  /// All of the regular file at `path`, as long as it is now. Fails with the system's error.
  static Result<FileRegion> open(const std::string& path);
  /// The same for a file that is open, which it takes over.
  static Result<FileRegion> of(Descriptor file);

  /// Where in the file the region begins.
  [[nodiscard]] std::uint64_t offset() const noexcept { return offset_; }
  /// How many bytes are left of it.
  [[nodiscard]] std::uint64_t length() const noexcept { return length_; }
  /// The file that the copies share.
  [[nodiscard]] const Descriptor& file() const noexcept { return *file_; }

  /// `length` bytes from `offset` in this region. Throws `Errc::out_of_bounds` past its end.
  [[nodiscard]] FileRegion slice(std::uint64_t offset, std::uint64_t length) const;

  /// Consumes `length` bytes. Throws `Errc::out_of_bounds` if there are fewer.
  void skip(std::uint64_t length);

  /// Consumes up to `limit` bytes and gives a copy, for a handler that has to see them. They are
  /// empty only at the end of the region.
  Result<Bytes> read(std::size_t limit);

 private:
  FileRegion(Descriptor file, std::uint64_t length)
      : file_(std::make_shared<const Descriptor>(std::move(file))), length_(length) {}

  std::shared_ptr<const Descriptor> file_;
  std::uint64_t offset_ = 0;
  std::uint64_t length_;
};

}  // namespace seine

#pragma GCC visibility pop
