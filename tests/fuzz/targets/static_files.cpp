// Paths, ranges, conditions and `Accept-Encoding`, by what a client gets from a small site. The
// payload is a target and header lines, each ended by an LF.

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <map>

#include <seine/http/aggregator.hpp>
#include <seine/http/client_codec.hpp>
#include <seine/http/compression.hpp>
#include <seine/http/decompression.hpp>
#include <seine/http/server_codec.hpp>
#include <seine/http/static_files.hpp>
#include <seine/http/url.hpp>

#include "fuzz/harness/connection.hpp"
#include "fuzz/harness/target.hpp"
#include "support/temporary_folder.hpp"

namespace seine::fuzz {
namespace {

using namespace http;

constexpr std::size_t max_ranges = 3;
constexpr std::string_view secret = "\x01top secret";

struct Site {
  Site() {
    std::filesystem::create_directories(folder.path("root/sub"));
    for (int i = 10; i < 60; ++i) contents["/f/a.txt"] += std::to_string(i);
    for (const auto& [path, text] : contents) {
      const std::string file = "root" + path.substr(2) + (path.ends_with('/') ? "index.html" : "");
      // Sun, 06 Nov 1994 08:49:37 GMT, so that samples can name the date and the tag.
      const std::array<timespec, 2> times{{{784111777, 0}, {784111777, 0}}};
      ::utimensat(AT_FDCWD, folder.write(file, text).c_str(), times.data(), 0);
    }
    (void)folder.write("root/.hidden", secret);
    std::filesystem::create_symlink(folder.write("secret", secret), folder.path("root/out"));
    std::filesystem::create_symlink("../..", folder.path("root/sub/up"));
    files.emplace(folder.path("root"),
                  StaticFilesOptions{.prefix = "/f", .max_ranges = max_ranges});
  }

  test::TemporaryFolder folder;
  /// All that may be served, by its decoded path.
  std::map<std::string, std::string> contents{{"/f/sub/", "<p>index</p>"},
                                              {"/f/sub/index.html", "<p>index</p>"},
                                              {"/f/b c", "spaced"},
                                              {"/f/empty", ""}};
  std::optional<StaticFiles> files;
};

/// Stands in for the socket's `sendfile`.
struct FileReader final : OutboundHandler<FileRegion> {
  void write(Context& ctx, FileRegion region, Completion&& done) override {
    ctx.write(region.read(region.length()).value(), std::move(done));
  }
};

/// Shows the first head to the target.
struct HeadTap final : InboundHandler<RequestHead> {
  explicit HeadTap(std::optional<RequestHead>& into) : first(into) {}

  void channel_read(Context& ctx, RequestHead head) override {
    if (!first) first = head;
    ctx.fire_channel_read(std::move(head));
  }

  std::optional<RequestHead>& first;
};

Response read_response(std::string_view wire, std::string_view method) {
  EmbeddedChannel client([](Pipeline& p) {
    p.add_last<ClientCodec>();
    p.add_last<ResponseDecompressor>();
    p.add_last<ResponseAggregator>();
  });
  client.write_outbound(Request{.head = {.method = method, .headers = {{"Host", "h"}}}});
  client.write_inbound(Bytes::copy_of(wire));
  return client.read_inbound<Response>().value();
}

/// The bytes of `file` that a `Content-Range` names, which it marks in `sent`.
std::string_view range_of(std::string_view field, std::string_view file, std::string& sent) {
  require(take_prefix(field, "bytes "), "a range is in bytes");
  const std::size_t first = std::stoul(std::string(take_until(field, "-")));
  const std::size_t last = std::stoul(std::string(take_until(field, "/")));
  require(first <= last && last < file.size() && field == std::to_string(file.size()),
          "a range lies within its file");
  const std::size_t size = last - first + 1;
  require(!sent.substr(first, size).contains('x'), "no byte is sent twice");
  sent.replace(first, size, size, 'x');
  return file.substr(first, size);
}

void check_ranges(const Response& response, std::string_view file) {
  std::string sent(file.size(), ' ');
  std::string_view body = response.body.view();
  if (const auto field = response.head.headers.get("content-range")) {
    return require_equal(body, range_of(*field, file, sent), "a range has the file's bytes");
  }
  std::size_t count = 0;
  for (; body.contains("Content-Range: "); ++count) {
    take_until(body, "Content-Range: ");
    const std::string_view expected = range_of(take_until(body, "\r\n\r\n"), file, sent);
    require_equal(take_until(body, "\r\n--"), expected, "a part has the file's bytes");
  }
  require(count >= 2 && count <= max_ranges, "max_ranges holds");
}

void check_file_response(const RequestHead& request, const Response& response,
                         std::string_view file) {
  const auto has = [&](const char* name) { return request.headers.contains(name); };
  switch (response.head.status) {
    case 200:
      return require_equal(response.body.view(), request.method == "HEAD" ? "" : file,
                           "the body is the file");
    case 206:
      require(has("range") && request.method == "GET", "only a GET with a Range gets a part");
      return check_ranges(response, file);
    case 304:
      return require(has("if-none-match") || has("if-modified-since"), "a 304 has its cause");
    case 412:
      return require(has("if-match") || has("if-unmodified-since"), "a 412 has its cause");
    case 416:
      return require(has("range"), "a 416 has its cause");
    default:
      fail("a file that is there is found");
  }
}

}  // namespace

bool static_files(Input& input) {
  static const Site site;
  const std::string method = input.pick<std::string>({"GET", "HEAD"});
  std::string_view lines = input.payload();
  std::string wire =
      method + ' ' + std::string(take_until(lines, "\n")) + " HTTP/1.1\r\nHost: h\r\n";
  while (!lines.empty()) wire.append(take_until(lines, "\n")).append("\r\n");
  wire.resize(std::min(wire.size(), wire.find("\r\n\r\n")));
  wire += wire.ends_with("\r\n") ? "\r\n" : "\r\n\r\n";

  std::optional<RequestHead> request;
  Connection connection(
      [&](Pipeline& p) {
        using enum compress::Format;
        p.add_last<FileReader>();
        p.add_last<ServerCodec>(ServerCodecOptions{.auto_continue = false});
        p.add_last<HeadTap>(request);
        p.add_last<ResponseCompressor>(
            CompressionOptions{.formats = {{.format = zstd, .level = 1, .window_bits = 10},
                                           {.format = brotli, .level = 2, .window_bits = 10},
                                           {.format = gzip, .window_bits = 9}},
                               .min_size = 50});
        p.add_last<StaticFileHandler>(*site.files);
      },
      {.react = [](Context& ctx, const Message& message) {
        if (message.is<RequestHead>()) ctx.write(status_response(421));
      }});
  connection.feed(input.cut(wire));
  const Outcome outcome = connection.finish(Connection::Offloads::some);
  require(!outcome.sent.contains(secret), "nothing hidden or outside the root is sent");
  if (!request || outcome.has_error()) return false;

  std::string_view head = outcome.sent;
  head = take_until(head, "\r\n\r\n");
  if (take_until(head, "\r\nContent-Encoding: "); !head.empty()) {
    const std::string accepted = lower_case(request->headers.to_wire());
    require(accepted.contains(take_until(head, "\r\n")) || accepted.contains('*'),
            "a coding is one that the client has named");
  }
  const Response response = read_response(outcome.sent, method);
  const int status = response.head.status;
  // An encoded slash is no separator, and the prefix is matched as it is on the wire.
  const std::string_view path = request->path();
  const auto file = site.contents.find(percent_decode(path).value_or(""));
  if (file != site.contents.end() && path.starts_with("/f/") && !lower_case(path).contains("%2f")) {
    check_file_response(*request, response, file->second);
    return status < 400;
  }
  if (status == 301) {
    require(response.head.headers.get("location").value().starts_with("/f/"),
            "a redirect stays on the site");
    return true;
  }
  require(status == 400 || status == 404 || status == 421, "no other path is served");
  return false;
}

}  // namespace seine::fuzz
