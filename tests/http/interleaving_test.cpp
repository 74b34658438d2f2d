// A server under random orders of input, pauses, replies and a peer that is slow to read.

#include <deque>
#include <random>

#include <seine/http/aggregator.hpp>
#include <seine/http/compression.hpp>
#include <seine/http/decompression.hpp>

#include "http/exchange.hpp"

namespace seine::test {
namespace {

class Interleaving {
 public:
  explicit Interleaving(unsigned seed)
      : random_(seed), server_({}, {.allow_half_closure = one_in(4)}) {
    server_.pipeline().add_last<http::ServerCodec>();
    if (one_in(2)) server_.pipeline().add_last<http::ResponseCompressor>();
    server_.pipeline().add_last<http::RequestDecompressor>();
    Transcriber& app = server_.pipeline().add_last<Transcriber>();
    app.on_head = [this](Context& ctx) { react(ctx, Moment::head); };
    app.on_piece = [this](Context& ctx) { react(ctx, Moment::piece); };
    app.on_end = [this](Context& ctx) { react(ctx, Moment::end); };

    client_.pipeline().add_last<http::ClientCodec>();
    client_.pipeline().add_last<http::ResponseDecompressor>();
    client_.pipeline().add_last<http::ResponseAggregator>();
    for (int i = 0; i < 6; ++i) plan_exchange("/" + std::to_string(i));
  }

  void run() {
    Bytes input = client_.read_outbound_bytes();
    for (int steps = 0; steps < 5000 && server_.channel().is_open(); ++steps) step(input);
    EXPECT_FALSE(server_.channel().is_open());

    std::string seen;
    while (const auto piece = server_.read_inbound<Bytes>()) seen += piece->view();
    EXPECT_EQ(seen, transcript_);
    client_.write_inbound(server_.read_outbound_bytes());
    for (const std::string& body : bodies_) {
      const std::optional<http::Response> response = client_.read_inbound<http::Response>();
      ASSERT_TRUE(response);
      EXPECT_TRUE(response->body == body);
    }
  }

 private:
  enum class Moment { head, piece, end };

  struct Reply {
    Moment after;
    std::deque<Message> parts;
  };

  bool one_in(unsigned count) { return random_() % count == 0; }

  void plan_exchange(const std::string& target) {
    http::Request request{.head = {.method = "PUT", .target = target, .headers = {{"Host", "h"}}}};
    Reply& reply = replies_.emplace_back(one_in(3) ? Moment::head : Moment::end);
    const std::string upload(one_in(3) ? 0 : random_() % 300, 'u');
    request.body = bytes_of(upload);
    if (one_in(3)) {
      request.head.headers.add("Content-Encoding", "gzip");
      Bytes plain = request.body;
      request.body = compress::Compressor().compress(plain, compress::Flush::finish);
    }
    if (one_in(2)) request.head.headers.add("Transfer-Encoding", "chunked");
    if (reply.after == Moment::end && one_in(3)) request.head.headers.add("Expect", "100-continue");
    client_.write_outbound(std::move(request));
    transcript_ += "<PUT " + target + '>' + upload + "<end>";

    const std::string& body = bodies_.emplace_back(target + pattern(one_in(3) ? 70'000 : 10));
    const http::ResponseHead head{.headers = {{"Content-Type", "text/plain"}}};
    if (one_in(2)) {
      reply.parts.emplace_back(http::Response{head, bytes_of(body)});
      return;
    }
    reply.parts.emplace_back(head);
    reply.parts.emplace_back(bytes_of(body.substr(0, 5)));
    reply.parts.emplace_back(bytes_of(body.substr(5)));
    reply.parts.emplace_back(http::End{});
  }

  void react(Context& ctx, Moment moment) {
    if (moment == Moment::head) ++heads_;
    if (Reply& reply = replies_.at(heads_ - 1); reply.after == moment) {
      EXPECT_TRUE(due_.empty());
      due_ = std::move(reply.parts);
    }
    while (!one_in(3)) write_next();
    if (one_in(4)) pause_ = ctx.pause_reading();
  }

  void write_next() {
    if (due_.empty()) return;
    Message part = std::move(due_.front());
    due_.pop_front();
    server_.pipeline().write(std::move(part));
  }

  void step(Bytes& input) {
    if (one_in(4)) {
      write_next();
    } else if (one_in(3)) {
      pause_.reset();
    } else if (one_in(3)) {
      server_.block_outbound(one_in(2));
    } else if (!input.empty()) {
      const std::size_t most = one_in(8) ? 2000 : 60;
      server_.write_inbound(input.take(std::min(1 + (random_() % most), input.size())));
    } else if (!std::exchange(has_ended_, true)) {
      server_.end_inbound();
    }
    server_.run_pending_tasks();
  }

  std::mt19937 random_;
  std::deque<Reply> replies_;
  std::deque<Message> due_;
  std::vector<std::string> bodies_;
  std::string transcript_;
  std::size_t heads_ = 0;
  bool has_ended_ = false;
  EmbeddedChannel server_;
  EmbeddedChannel client_;
  ReadPause pause_;
};

TEST(HttpInterleaving, EveryRequestIsAnsweredInOrderAndThenTheServerCloses) {
  for (unsigned seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Interleaving(seed).run();
  }
}

}  // namespace
}  // namespace seine::test
