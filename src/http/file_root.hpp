#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "seine/base/descriptor.hpp"
#include "seine/base/error.hpp"
#include "seine/channel/file_region.hpp"

namespace seine::http::detail {

struct OpenFile {
  FileRegion contents;
  std::chrono::sys_seconds modified;
  /// Strong, and in its quotes.
  std::string etag;
};

/// A folder from which the kernel lets no path lead out. Any thread.
class FileRoot {
 public:
  /// Throws the system's error.
  explicit FileRoot(const std::string& folder);

  /// Opens a regular file. A folder is `is_a_directory`, and any other kind `no_such_device`.
  [[nodiscard]] Result<OpenFile> open(const std::string& path) const;

  /// The same, or nothing if finding the file would wait for the disk.
  [[nodiscard]] std::optional<Result<OpenFile>> open_if_cached(const std::string& path) const;

 private:
  Descriptor folder_;
};

}  // namespace seine::http::detail
