// The first program on a free port, with a client that checks the echo. It uses each optional
// module that a macro names, so that the module's own dependencies have to be linked.

#include <cstdlib>
#include <iostream>
#include <string>
#include <utility>

#include <seine/seine.hpp>

#ifdef WITH_COMPRESS
#include <seine/compress/handlers.hpp>
#endif
#ifdef WITH_DNS
#include <seine/dns/resolver.hpp>
#endif
#ifdef WITH_HTTP_CLIENT
#include <seine/http/server_codec.hpp>
#include <seine/http_client/client.hpp>
#include <seine/websocket/server.hpp>
#endif
#ifdef WITH_REDIS
#include <seine/redis.hpp>
#endif

namespace {

struct Echo : seine::InboundHandler<seine::Bytes> {
  void channel_read(seine::Context& ctx, seine::Bytes data) override { ctx.write(std::move(data)); }
};

/// Closes the channel once `size` bytes have arrived.
class Collect : public seine::InboundHandler<seine::Bytes> {
 public:
  Collect(std::string* received, std::size_t size) : received_(received), size_(size) {}

  void channel_read(seine::Context& ctx, seine::Bytes data) override {
    *received_ += data.view();
    if (received_->size() >= size_) ctx.close();
  }

 private:
  std::string* received_;
  std::size_t size_;
};

void add_compression([[maybe_unused]] seine::Pipeline& pipeline) {
#ifdef WITH_COMPRESS
  pipeline.add_last<seine::compress::DecompressHandler>();
  pipeline.add_last<seine::compress::CompressHandler>();
#endif
}

/// An upgrade without a key is refused. The client brings TLS and HTTP/2 along.
bool protocols_work([[maybe_unused]] seine::EventLoopGroup& loops) {
#ifdef WITH_HTTP_CLIENT
  const seine::Channel server = seine::ServerBootstrap{}
                                    .group(loops)
                                    .child_handler([](seine::Pipeline& p) {
                                      p.add_last<seine::http::ServerCodec>();
                                      p.add_last<seine::websocket::ServerHandler>();
                                    })
                                    .bind("127.0.0.1", 0)
                                    .get();
  seine::http::ClientRequest request{.url = "http://" + server.local_address().to_string()};
  request.headers = {
      {"Upgrade", "websocket"}, {"Connection", "upgrade"}, {"Sec-WebSocket-Version", "13"}};
  return seine::http::Client(loops).send(std::move(request)).get().head.status == 400;
#else
  return true;
#endif
}

bool redis_works() {
#ifdef WITH_REDIS
  return seine::redis::Value::simple_string("O\nK").text() == "O K";
#else
  return true;
#endif
}

}  // namespace

int main() {
  const std::string request = "ping";
  std::string reply;

  seine::EventLoopGroup boss{1};
  seine::EventLoopGroup workers;
  seine::Channel server = seine::ServerBootstrap{}
                              .group(boss, workers)
                              .child_handler([](seine::Pipeline& p) {
                                add_compression(p);
                                p.add_last<Echo>();
                              })
                              .bind("127.0.0.1", 0)
                              .get();
#ifdef WITH_DNS
  // A numeric host resolves to itself, so no server is asked.
  const seine::dns::Resolver resolver(
      {.servers = {server.local_address().to_string()}, .hosts_file = ""});
  const seine::Address address =
      resolver.resolve(workers.next(), "127.0.0.1", server.local_address().port()).get().at(0);
#else
  const seine::Address address = server.local_address();
#endif
  seine::Channel client = seine::Bootstrap{}
                              .group(workers)
                              .handler([&](seine::Pipeline& p) {
                                add_compression(p);
                                p.add_last<Collect>(&reply, request.size());
                              })
                              .connect(address)
                              .get();
  client.write(seine::Bytes::copy_of(request));
  client.close_future().wait();

  if (reply != request) {
    std::cerr << "sent \"" << request << "\" but received \"" << reply << "\"\n";
    return EXIT_FAILURE;
  }
  return protocols_work(workers) && redis_works() ? EXIT_SUCCESS : EXIT_FAILURE;
}
