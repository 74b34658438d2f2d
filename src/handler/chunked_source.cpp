#include "seine/handler/chunked_source.hpp"

#include <istream>

namespace seine {
namespace {

Result<Chunk> read_region(FileRegion& region, std::size_t size) {
  Result<Bytes> data = region.read(size);
  if (!data) return failure(data.error());
  return region.length() == 0 ? Chunk::last(std::move(*data)) : Chunk(std::move(*data));
}

Result<Chunk> read_stream(std::istream& stream, std::size_t size) {
  if (stream.bad() || (stream.fail() && !stream.eof())) {
    return failure({std::make_error_code(std::errc::io_error),
                    "the stream has failed, or could not be opened"});
  }
  // Its end must not throw, and an error should, since only the exception tells the cause.
  stream.exceptions(std::ios::badbit);
  Buffer data;
  stream.read(reinterpret_cast<char*>(data.prepare(size).data()),
              static_cast<std::streamsize>(size));
  data.commit(static_cast<std::size_t>(stream.gcount()));
  return stream.eof() ? Chunk::last(data.freeze()) : Chunk(std::move(data));
}

}  // namespace

ChunkedSource::ChunkedSource(Pull pull) : pull_(std::move(pull)) {
  if (!pull_) Error(Errc::invalid_argument, "ChunkedSource: the callback is empty").raise();
}

ChunkedSource::ChunkedSource(FileRegion region)
    : pull_([rest = std::move(region)](std::size_t size) mutable {
        return read_region(rest, size);
      }) {}

ChunkedSource::ChunkedSource(std::unique_ptr<std::istream> stream) {
  if (!stream) Error(Errc::invalid_argument, "ChunkedSource: the stream is null").raise();
  pull_ = [input = std::move(stream)](std::size_t size) { return read_stream(*input, size); };
}

}  // namespace seine
