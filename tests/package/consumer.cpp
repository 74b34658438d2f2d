// The first program on a free port, with a client that checks the echo.

#include <cstdlib>
#include <iostream>
#include <string>
#include <utility>

#include <seine/seine.hpp>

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

}  // namespace

int main() {
  const std::string request = "ping";
  std::string reply;

  seine::EventLoopGroup boss{1};
  seine::EventLoopGroup workers;
  seine::Channel server = seine::ServerBootstrap{}
                              .group(boss, workers)
                              .child_handler([](seine::Pipeline& p) { p.add_last<Echo>(); })
                              .bind("127.0.0.1", 0)
                              .get();
  seine::Channel client =
      seine::Bootstrap{}
          .group(workers)
          .handler([&](seine::Pipeline& p) { p.add_last<Collect>(&reply, request.size()); })
          .connect("127.0.0.1", server.local_address().port())
          .get();
  client.write(seine::Bytes::copy_of(request));
  client.close_future().wait();

  if (reply != request) {
    std::cerr << "sent \"" << request << "\" but received \"" << reply << "\"\n";
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
