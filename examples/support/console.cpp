#include "support/console.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

namespace examples {
namespace {

[[noreturn]] void throw_errno(const char* action) {
  seine::Error(std::errc(errno)).with_context(action).raise();
}

}  // namespace

seine::Bytes read_input_now() {
  constexpr unsigned piece = 64 << 10;
  seine::Buffer chunk;
  const auto count = ::read(STDIN_FILENO, chunk.prepare(piece).data(), piece);
  if (count < 0) throw_errno("read standard input");
  chunk.commit(static_cast<std::size_t>(count));
  return chunk.freeze();
}

seine::Task<seine::Result<seine::Bytes>> InputLines::next() {
  seine::Bytes line;
  std::optional<std::size_t> end;
  while (!has_ended_) {
    end = unread_.find('\n');
    seine::Bytes part = unread_.take(end ? *end + 1 : unread_.size());
    // Enough to tell that it is too long, also without a CRLF.
    if (line.size() <= max_length_ + 2) line.append(std::move(part));
    if (end) break;
    seine::Result<seine::Bytes> more = co_await read_input(seine::this_task::loop());
    if (!more) co_return more;
    unread_ = std::move(*more);
    has_ended_ = unread_.empty();
  }
  if (line.empty()) co_return seine::failure(seine::Errc::end_of_stream);

  if (end) line.truncate(line.size() - (line.view().ends_with("\r\n") ? 2 : 1));
  if (line.size() <= max_length_) co_return line;
  co_return seine::failure({seine::Errc::frame_too_long,
                            "the line is longer than " + std::to_string(max_length_) + " bytes"});
}

void announce(const seine::Channel& server) {
  prepare_console();
  std::printf("listening on %s (%s)\n", server.local_address().to_string().c_str(),
              std::string(to_string(server.loop().transport())).c_str());
  std::fflush(stdout);
}

void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout)) throw_errno("write standard output");
}

}  // namespace examples
