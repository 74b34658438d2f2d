#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <seine/http/date.hpp>
#include <seine/http/static_files.hpp>
#include <seine/testing/embedded_channel.hpp>

#include "http/ranges.hpp"
#include "support/socket_test.hpp"
#include "support/temporary_folder.hpp"

namespace seine::http {
namespace {

namespace fs = std::filesystem;
using test::error_of;
using ::testing::HasSubstr;

constexpr const char* earlier = "Sun, 09 Sep 2001 01:46:39 GMT";
constexpr const char* modified = "Sun, 09 Sep 2001 01:46:40 GMT";

class StaticFile : public ::testing::Test {
 protected:
  StaticFile() {
    fs::create_directories(folder.path("root/sub dir"));
    fs::create_directories(folder.path("root/bare"));
    add("../secret", "secret");
    add("digits.txt", "0123456789");
    add("index.html", "top");
    add("sub dir/index.html", "below");
    serve({.prefix = "/files"});
  }

  void add(const std::string& name, std::string_view contents, time_t time = 1'000'000'000) {
    const std::string path = folder.write("root/" + name, contents);
    const timespec times[]{{time, 0}, {time, 0}};
    ASSERT_EQ(::utimensat(AT_FDCWD, path.c_str(), times, 0), 0);
  }

  void serve(const StaticFilesOptions& options) {
    const StaticFiles files(folder.path("root"), options);
    channel.emplace([&](Pipeline& p) { p.add_last<StaticFileHandler>(files); });
  }

  /// Waits, since the file may be opened in the offload pool.
  Message next() {
    const auto deadline = std::chrono::steady_clock::now() + test::patience;
    while (std::chrono::steady_clock::now() < deadline) {
      if (std::optional<Message> message = channel->read_outbound()) return std::move(*message);
      std::this_thread::yield();
      channel->run_pending_tasks();
    }
    throw std::runtime_error("no response came");
  }

  Response response() {
    Message first = next();
    if (first.is<Response>()) return first.get<Response>();
    Buffer body;
    for (Message piece = next(); !piece.is<End>(); piece = next()) {
      auto* region = piece.get_if<FileRegion>();
      regions += region ? 1 : 0;
      body.write(region ? region->read(4096).value() : piece.get<Bytes>());
    }
    return {.head = first.get<ResponseHead>(), .body = body.freeze()};
  }

  Response get(const std::string& target, const Headers& headers = {}, const char* method = "GET") {
    channel->write_inbound(RequestHead{.method = method, .target = target, .headers = headers});
    channel->write_inbound(End{});
    return response();
  }

  Response digits(const Headers& headers) { return get("/files/digits.txt", headers); }
  int status(const std::string& target) { return get(target).head.status; }

  test::TemporaryFolder folder;
  std::optional<EmbeddedChannel> channel;
  int regions = 0;
};

TEST_F(StaticFile, IsSentAsARegion) {
  const Response reply = get("/files/digits%2Etxt?v=1");
  EXPECT_EQ(reply.body, "0123456789");
  EXPECT_EQ(regions, 1);
  EXPECT_EQ(reply.head.headers, (Headers{{"ETag", "\"1000000000.0-10\""},
                                         {"Last-Modified", modified},
                                         {"X-Content-Type-Options", "nosniff"},
                                         {"Accept-Ranges", "bytes"},
                                         {"Content-Type", "text/plain; charset=utf-8"},
                                         {"Content-Length", "10"}}));
  EXPECT_FALSE(channel->read_inbound());
  EXPECT_EQ(get("/files/digits.txt", {{"Range", "bytes=0-1"}}, "HEAD"),
            Response{.head = reply.head});
  EXPECT_EQ(get("http://host/files/digits.txt"), reply);
  channel->write_inbound(Request{.head = {.target = "/files/digits.txt"}});
  EXPECT_EQ(response(), reply);
}

TEST_F(StaticFile, MayBeEmpty) {
  add("empty", "");
  const Response reply = get("/files/empty", {{"Range", "bytes=0-"}});
  EXPECT_EQ(reply.head.status, 200);
  EXPECT_EQ(reply.head.headers.get("content-length"), "0");
}

TEST_F(StaticFile, LeavesOtherRequestsAlone) {
  for (const char* target : {"/", "/files2", "/other/files/a", "*", "http://files/x"}) {
    EXPECT_EQ(status("/files/"), 200);
    const RequestHead head{.method = "POST", .target = target};
    channel->write_inbound(head);
    channel->write_inbound(Bytes::from_static("body"));
    channel->write_inbound(End{});
    channel->write_inbound(Request{.head = head});
    EXPECT_EQ(channel->read_inbound<RequestHead>(), head);
    EXPECT_EQ(channel->read_inbound<Bytes>(), "body");
    EXPECT_TRUE(channel->read_inbound<End>());
    EXPECT_TRUE(channel->read_inbound<Request>());
  }
  serve({});
  channel->write_inbound(RequestHead{.method = "CONNECT", .target = "host:443"});
  EXPECT_TRUE(channel->read_inbound<RequestHead>());
}

TEST_F(StaticFile, RefusesOtherMethodsAndDropsTheirBodies) {
  channel->write_inbound(RequestHead{.method = "PUT", .target = "/files/digits.txt"});
  channel->write_inbound(Bytes::from_static("body"));
  channel->write_inbound(End{});
  const Response reply = response();
  EXPECT_EQ(reply.head.status, 405);
  EXPECT_EQ(reply.head.headers.get("allow"), "GET, HEAD");
  EXPECT_FALSE(channel->read_inbound());
}

TEST_F(StaticFile, GetsItsTypeFromItsExtension) {
  serve({.content_types = {{".TXT", "text/x-own"}}, .cache_control = "max-age=60"});
  fs::create_directory(folder.path("root/d.png"));
  for (const auto& [name, type] : std::vector<std::pair<std::string, std::string>>{
           {"a.tar.PNG", "image/png"},
           {"a.txt", "text/x-own"},
           {"png", "application/octet-stream"},
           {"d.png/a", "application/octet-stream"},
       }) {
    add(name, "x");
    EXPECT_EQ(get("/" + name).head.headers.get("content-type"), type);
  }
  EXPECT_EQ(get("/").head.headers.get("cache-control"), "max-age=60");
}

TEST_F(StaticFile, StandsForItsFolder) {
  EXPECT_EQ(get("/files/").body, "top");
  EXPECT_EQ(get("/files/sub%20dir/").body, "below");
  EXPECT_EQ(get("/files").head.headers.get("location"), "/files/");
  const Response moved = get("http://other/files/sub%20dir?a=<b>");
  EXPECT_EQ(moved.head.status, 301);
  EXPECT_EQ(moved.head.headers.get("location"), "/files/sub%20dir/?a=%3Cb%3E");
  EXPECT_EQ(status("/files/bare/"), 404);
  EXPECT_EQ(status("/files/digits.txt/"), 404);
  fs::create_directory(folder.path("root/bare/index.html"));
  EXPECT_EQ(status("/files/bare/"), 404);
  serve({.index = ""});
  EXPECT_EQ(status("/"), 404);
  EXPECT_EQ(status("/bare"), 404);
}

TEST_F(StaticFile, NeverRedirectsToAnotherHost) {
  serve({});
  for (const char* target : {"//bare", "/\\bare", "/%2fbare", "//host/../bare"}) {
    EXPECT_FALSE(get(target).head.headers.contains("location")) << target;
  }
}

TEST_F(StaticFile, CannotBeOutsideTheRoot) {
  serve({.serve_dot_files = true});
  for (const char* target : {"/../secret", "/%2e%2E/secret", "/..%2fsecret", "/bare/../../secret",
                             "/..\\secret", "/..%5csecret", "/digits.txt%00.png", "/./", "/%zz"}) {
    EXPECT_EQ(status(target), 400) << target;
  }
  fs::create_symlink("../secret", folder.path("root/relative"));
  fs::create_symlink(folder.path("secret"), folder.path("root/absolute"));
  fs::create_directory_symlink("..", folder.path("root/up"));
  fs::create_symlink("loop", folder.path("root/loop"));
  for (const char* target : {"/relative", "/absolute", "/up/secret", "/up", "/loop", "/missing"}) {
    EXPECT_EQ(status(target), 404) << target;
  }
  EXPECT_EQ(status("/" + folder.path("secret")), 404);
  EXPECT_EQ(status("/" + std::string(5000, 'a')), 404);
  fs::create_symlink("../digits.txt", folder.path("root/bare/inside"));
  EXPECT_EQ(get("/bare/inside").body, "0123456789");
}

TEST_F(StaticFile, IsHiddenByADot) {
  fs::create_directory(folder.path("root/.git"));
  add(".git/config", "x");
  EXPECT_EQ(status("/files/.git/config"), 404);
  EXPECT_EQ(status("/files/%2egit"), 404);
  serve({.serve_dot_files = true});
  EXPECT_EQ(status("/.git/config"), 200);
}

TEST_F(StaticFile, IsNeverAFifo) {
  ASSERT_EQ(::mkfifo(folder.path("root/fifo").c_str(), 0600), 0);
  EXPECT_EQ(status("/files/fifo"), 404);
}

TEST_F(StaticFile, IsUnavailableWithoutDescriptors) {
  // First with descriptors, which a sanitizer needs to check a type that it has not seen.
  EXPECT_EQ(status("/files/digits.txt"), 200);
  EXPECT_EQ(status("/files/.hidden"), 404);
  const test::DescriptorLimit limit(0);
  const Response reply = digits({});
  EXPECT_EQ(reply.head.status, 503);
  EXPECT_THAT(reply.body.view(), HasSubstr("too many open files"));
}

TEST_F(StaticFile, IsAnsweredAfterThePeerHasFinished) {
  // The kernel has not cached that this name is missing, so the answer comes from the pool.
  channel->write_inbound(Request{.head = {.target = "/files/never-seen"}});
  if (channel->channel().is_open()) channel->end_inbound();
  EXPECT_EQ(response().head.status, 404);
}

TEST_F(StaticFile, ObeysConditionsInTheirOrder) {
  const std::string etag(*digits({}).head.headers.get("etag"));
  const std::string weak = "W/" + etag;
  const std::string list = "\"a,b\", " + etag;
  for (const auto& [headers, expected] : std::vector<std::pair<Headers, int>>{
           {{{"If-None-Match", list}}, 304},
           {{{"If-None-Match", weak}}, 304},
           {{{"If-None-Match", "*"}, {"Range", "bytes=99-"}}, 304},
           {{{"If-None-Match", "\"x\""}, {"If-Modified-Since", modified}}, 200},
           {{{"If-Modified-Since", modified}}, 304},
           {{{"If-Modified-Since", earlier}}, 200},
           {{{"If-Modified-Since", "yesterday"}}, 200},
           {{{"If-Match", list}, {"If-Unmodified-Since", earlier}}, 200},
           {{{"If-Match", weak}}, 412},
           {{{"If-Match", "\"x\""}, {"If-None-Match", etag}}, 412},
           {{{"If-Unmodified-Since", earlier}}, 412},
           {{{"If-Unmodified-Since", modified}}, 200},
           {{{"Range", "bytes=1-"}, {"If-Range", etag}}, 206},
           {{{"Range", "bytes=1-"}, {"If-Range", modified}}, 206},
           {{{"Range", "bytes=1-"}, {"If-Range", weak}}, 200},
           {{{"Range", "bytes=99-"}, {"If-Range", earlier}}, 200},
       }) {
    EXPECT_EQ(digits(headers).head.status, expected) << headers.to_wire();
  }
  EXPECT_EQ(digits({{"If-None-Match", etag}}).head.headers.get("etag"), etag);
  add("digits.txt", "longer than before");
  EXPECT_EQ(digits({{"If-None-Match", etag}}).head.status, 200);
}

TEST_F(StaticFile, IsNotModifiedInTheFuture) {
  add("digits.txt", "x", 4'000'000'000);
  const auto stated = parse_date(*digits({}).head.headers.get("last-modified"));
  EXPECT_LE(stated.value(), std::chrono::system_clock::now());
}

TEST_F(StaticFile, ServesOneRange) {
  for (const auto& [range, body] : std::vector<std::pair<std::string, std::string>>{
           {"bytes=2-4", "234"},
           {"Bytes=8-", "89"},
           {"bytes=-3", "789"},
           {"bytes=-99", "0123456789"},
           {"bytes=9-99999999999999999999999", "9"},
           {"bytes=3-4, 1-2,,2-3", "1234"},
           {"bytes=50-60,0-0", "0"},
       }) {
    const Response reply = digits({{"Range", range}});
    EXPECT_EQ(reply.head.status, 206) << range;
    EXPECT_EQ(reply.body, body);
    EXPECT_EQ(reply.head.headers.get("content-length"), std::to_string(body.size()));
    EXPECT_EQ(reply.head.headers.get("content-range"),
              std::string("bytes ") + body.front() + '-' + body.back() + "/10");
  }
}

TEST_F(StaticFile, ServesSeveralRangesAsParts) {
  const Response reply = digits({{"Range", "bytes=-2,0-1"}});
  const std::string_view type = *reply.head.headers.get("content-type");
  ASSERT_TRUE(type.starts_with("multipart/byteranges; boundary="));
  const std::string boundary = "--" + std::string(type.substr(type.find('=') + 1));
  const std::string part =
      boundary + "\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Range: bytes ";
  EXPECT_EQ(reply.body,
            part + "8-9/10\r\n\r\n89\r\n" + part + "0-1/10\r\n\r\n01\r\n" + boundary + "--\r\n");
  EXPECT_EQ(reply.head.headers.get("content-length"), std::to_string(reply.body.size()));
  EXPECT_EQ(regions, 2);
}

TEST_F(StaticFile, RefusesRangesPastItsEndAndIgnoresBrokenOnes) {
  serve({.prefix = "/files/", .max_ranges = 2});
  for (const char* range : {"bytes=10-", "bytes=-0", "bytes=99999999999999999999999-"}) {
    const Response reply = digits({{"Range", range}});
    EXPECT_EQ(reply.head.status, 416) << range;
    EXPECT_EQ(reply.head.headers.get("content-range"), "bytes */10");
  }
  for (const char* range : {"bytes=", "bytes=-", "bytes=4-2", "bytes=1", "bytes=+1-2", "bytes=1--2",
                            "lines=1-2", "bytes=0-0,2-2,4-4"}) {
    EXPECT_EQ(digits({{"Range", range}}).head.status, 200) << range;
  }
}

TEST(Ranges, SelectEachByteAskedForOnce) {
  EXPECT_TRUE(rc::check([] {
    const auto size = *rc::gen::inRange<std::uint64_t>(1, 30);
    std::string field = "bytes=";
    std::multiset<std::uint64_t> expected;
    for (int count = *rc::gen::inRange(1, 6); count > 0; --count) {
      const auto first = *rc::gen::inRange<std::uint64_t>(0, 35);
      const auto last = first + *rc::gen::inRange<std::uint64_t>(0, 10);
      const bool is_suffix = *rc::gen::inRange(0, 4) == 0;
      field += (is_suffix ? "" : std::to_string(first)) + '-' + std::to_string(last) + ',';
      for (std::uint64_t i = 0; i < size; ++i) {
        const bool is_in = is_suffix ? i + last >= size : i >= first && i <= last;
        if (is_in && !expected.contains(i)) expected.insert(i);
      }
    }
    std::multiset<std::uint64_t> selected;
    const std::vector<detail::ByteRange> ranges = detail::select_ranges(field, size, 16).value();
    for (const auto& [begin, end] : ranges) {
      for (std::uint64_t i = begin; i < end; ++i) selected.insert(i);
    }
    RC_ASSERT(selected == expected);
  }));
}

TEST_F(StaticFile, NamesABadRootOrOption) {
  const auto message = [&](const std::string& root, const StaticFilesOptions& options = {}) {
    return error_of([&] { const StaticFiles files(folder.path(root), options); }).message();
  };
  EXPECT_THAT(message("absent"), HasSubstr("absent\": no such file or directory"));
  EXPECT_THAT(message("secret"), HasSubstr("secret\": not a directory"));
  EXPECT_THAT(message("root", {.prefix = "files"}), HasSubstr("option prefix"));
  EXPECT_THAT(message("root", {.prefix = "//host"}), HasSubstr("option prefix"));
  EXPECT_THAT(message("root", {.index = "../a"}), HasSubstr("option index"));
  EXPECT_THAT(message("root", {.content_types = {{"a", "\n"}}}), HasSubstr("content_types"));
  EXPECT_THAT(message("root", {.cache_control = "\r"}), HasSubstr("option cache_control"));
}

TEST_F(StaticFile, ThatMayNotBeReadIsForbidden) {
  fs::permissions(folder.path("root/digits.txt"), fs::perms::none);
  // Root would read it anyway. Threads that start from here on inherit this.
  const auto before = static_cast<uid_t>(::setfsuid(65534));
  EXPECT_EQ(status("/files/digits.txt"), 403);
  ::setfsuid(before);
}

TEST_F(StaticFile, InAFolderThatMayNotBeSearchedIsRefusedAtTheStart) {
  fs::permissions(folder.path(""), fs::perms::group_exec | fs::perms::others_exec,
                  fs::perm_options::add);
  fs::permissions(folder.path("root"), fs::perms::none);
  const auto before = static_cast<uid_t>(::setfsuid(65534));
  EXPECT_THAT(error_of([&] { serve({}); }).message(), HasSubstr("openat2: permission denied"));
  ::setfsuid(before);
  fs::permissions(folder.path("root"), fs::perms::owner_all);
}

}  // namespace
}  // namespace seine::http
