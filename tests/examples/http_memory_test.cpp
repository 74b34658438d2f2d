// A gibibyte each way over TLS, or a quarter of that with HTTP/2, for a peer that is slower than
// the server.

#include <seine/http_client/client.hpp>

#include "support/certificates.hpp"
#include "support/program.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

std::size_t size_for(http::UseHttp2 use_http2) {
  // A sanitizer is slow, and its own memory hides the server's.
  if (sanitized) return std::size_t{32} << 20;
  return std::size_t{use_http2 == http::UseHttp2::never ? 1024U : 256U} << 20;
}

class LargeTransfer : public BackendTest {
 protected:
  /// Sends `request` to `http_server`, and stops reading now and then for long enough to fill the
  /// sockets. The body must be `block` over and over.
  void transfer(http::UseHttp2 use_http2, const std::string& path, http::ClientRequest request,
                const Bytes& block) {
    Server server("http_server", GetParam(),
                  {"--threads", "1", "--root", files.folder.path(""), "--cert", files.certificate,
                   "--key", files.key});
    ManualLoop loop(loop_options());
    const http::Client client(
        loop,
        {.timeout = 50s, .tls = tls::ClientContext({.ca_file = files.ca}), .use_http2 = use_http2});
    const std::size_t total = size_for(use_http2);
    std::size_t received = 0;
    std::size_t next_rest = 0;
    request.url = "https://" + server.address().to_string() + path;
    request.on_body = [&](const Bytes& piece, const Channel& connection) {
      for (std::string_view rest = piece.view(); !rest.empty();) {
        const std::string_view expected = block.view().substr(received % block.size(), rest.size());
        if (!rest.starts_with(expected)) throw std::runtime_error("the body differs");
        rest.remove_prefix(expected.size());
        received += expected.size();
      }
      if (received < next_rest) return;
      next_rest += total / 4;
      connection.loop().schedule(250ms,
                                 [pause = connection.pause_reading()]() mutable { pause = {}; });
    };
    EXPECT_EQ(loop.run_until(client.send(std::move(request))).head.status, 200);
    EXPECT_EQ(received, total);
    const std::size_t peak_kib = server.status("VmHWM:");
    std::cout << "the server's peak RSS: " << peak_kib << " KiB\n";
    if (!sanitized) {
      EXPECT_LT(peak_kib, 32U << 10);
    }
    loop.run_until(client.pool().close());
    server.stop();
    EXPECT_EQ(server.errors(), "");
  }

  void echo_upload(http::UseHttp2 use_http2) {
    const Bytes block = Bytes::copy_of(pattern(1 << 16));
    const auto next_block =
        [block, left = size_for(use_http2)](std::size_t /*size*/) mutable -> Result<Chunk> {
      left -= block.size();
      return left == 0 ? Chunk::last(block) : Chunk(block);
    };
    transfer(use_http2, "/echo", {.method = "PUT", .body = ChunkedSource(next_block)}, block);
  }

  void get_file(http::UseHttp2 use_http2) {
    std::filesystem::resize_file(files.folder.write("sparse", ""), size_for(use_http2));
    transfer(use_http2, "/files/sparse", {}, Bytes::copy_of(std::string(1 << 16, '\0')));
  }

  Certificates files;
};
SEINE_ON_EVERY_BACKEND(LargeTransfer);

TEST_P(LargeTransfer, AnUploadIsEchoedInLittleMemory) { echo_upload(http::UseHttp2::never); }

TEST_P(LargeTransfer, AFileIsSentInLittleMemory) { get_file(http::UseHttp2::never); }

TEST_P(LargeTransfer, AnUploadIsEchoedInLittleMemoryOverHttp2) {
  echo_upload(http::UseHttp2::always);
}

TEST_P(LargeTransfer, AFileIsSentInLittleMemoryOverHttp2) { get_file(http::UseHttp2::always); }

}  // namespace
}  // namespace seine::test
