#include "seine/channel/file_region.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "io/system.hpp"
#include "seine/buffer/buffer.hpp"

namespace seine {

Result<FileRegion> FileRegion::open(const std::string& path) {
  Result<Descriptor> file = io::open_file(path);
  Result<FileRegion> region = file ? of(std::move(*file)) : failure(file.error());
  return region ? region : failure(region.error().with_context("open " + quote(path)));
}

Result<FileRegion> FileRegion::of(Descriptor file) {
  const Result<std::uint64_t> size = io::file_size(file);
  if (!size) return failure(size.error());
  return FileRegion(std::move(file), *size);
}

FileRegion FileRegion::slice(std::uint64_t offset, std::uint64_t length) const {
  detail::check_bounds(offset, length, length_);
  FileRegion part = *this;
  part.offset_ += offset;
  part.length_ = length;
  return part;
}

void FileRegion::skip(std::uint64_t length) {
  detail::check_bounds(0, length, length_);
  offset_ += length;
  length_ -= length;
}

Result<Bytes> FileRegion::read(std::size_t limit) {
  if (length_ == 0) return Bytes();
  const std::size_t wanted = std::clamp<std::uint64_t>(limit, 1, length_);
  Buffer copy;
  const Result<std::size_t> count =
      io::read_file(*file_, offset_, copy.prepare(wanted).first(wanted));
  if (!count) return failure(count.error());
  if (*count == 0) return failure(Errc::file_truncated);
  copy.commit(*count);
  skip(*count);
  return copy.freeze();
}

}  // namespace seine
