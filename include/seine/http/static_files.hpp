#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "seine/channel/context.hpp"
#include "seine/http/message.hpp"

namespace seine::http {

namespace detail {
class FileSite;
}

/// The options of `StaticFiles`.
struct StaticFilesOptions {
  /// The path that stands for the root. `/files` covers `/files/a`, but not `/files2`.
  std::string prefix = "/";
  /// The file that stands for its folder. If it is empty, folders are not found.
  std::string index = "index.html";
  /// Whether to serve files and folders whose names start with a dot, such as `.git`.
  bool serve_dot_files = false;
  /// Types by extension, as in `{"md", "text/plain"}`. They go before the built-in ones.
  std::map<std::string, std::string> content_types = {};
  /// The value for `Cache-Control`, or none.
  std::string cache_control = {};
  /// A request for more ranges gets the whole file. Zero turns ranges off.
  std::size_t max_ranges = 16;
};

/// A folder to serve, opened once for all connections.
///
///     const StaticFiles files("public", {.prefix = "/files"});
///     bootstrap.child_handler([files](Pipeline& p) {
///       p.add_last<ServerCodec>();
///       p.add_last<StaticFileHandler>(files);
///       p.add_last<Application>();
///     });
///
/// Only the constructor can fail. Immutable, and copies share the open folder. Any thread.
class StaticFiles {
 public:
  /// Throws `Errc::invalid_option`, or the system's error with the name of the folder.
  explicit StaticFiles(const std::string& root, const StaticFilesOptions& options = {});

 private:
  friend class StaticFileHandler;

  std::shared_ptr<const detail::FileSite> site_;
};

/// Answers the requests under the prefix of its `StaticFiles`, which has the example, and passes
/// all others on. It serves GET and HEAD, with ranges and conditions, and refuses other methods.
///
/// Nothing outside the root is opened, even by way of a symbolic link. A path that the kernel has
/// not cached is opened in the offload pool. Bodies are written as `FileRegion`. A file that cannot
/// be opened gets a 4xx or a 5xx. Loop-only. Its pipeline owns it.
class StaticFileHandler final : public InboundHandler<RequestHead&&, End&&, Bytes, Request&&> {
 public:
  using Emits = Types<>;  ///< No message of its own.

  /// Shares `files` with the other connections.
  explicit StaticFileHandler(StaticFiles files) noexcept;

  void channel_read(Context& ctx, RequestHead&& head) override {
    is_ours_ = covers(head);
    is_ours_ ? answer(ctx, head) : ctx.fire_channel_read(std::move(head));
  }

  void channel_read(Context& ctx, Bytes data) override {
    is_ours_ ? read_on(ctx) : ctx.fire_channel_read(std::move(data));
  }

  void channel_read(Context& ctx, End&& end) override {
    std::exchange(is_ours_, false) ? read_on(ctx) : ctx.fire_channel_read(std::move(end));
  }

  void channel_read(Context& ctx, Request&& request) override {
    covers(request.head) ? answer(ctx, request.head) : ctx.fire_channel_read(std::move(request));
  }

 private:
  [[nodiscard]] bool covers(const RequestHead& head) const noexcept {
    const std::string_view target = head.target;
    // Most requests for others end here, without a call.
    return (target.starts_with(prefix_) || !target.starts_with('/')) && covers_path(head.path());
  }

  [[nodiscard]] bool covers_path(std::string_view path) const noexcept;
  void answer(Context& ctx, const RequestHead& head);
  static void read_on(Context& ctx);

  std::shared_ptr<const detail::FileSite> site_;
  std::string_view prefix_;
  /// Whether the request that is arriving is answered here.
  bool is_ours_ = false;
};

}  // namespace seine::http
