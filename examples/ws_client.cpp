#include <chrono>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>

#include <seine/seine.hpp>
#include <seine/websocket/connect.hpp>

#include "support/console.hpp"
#include "support/flags.hpp"

namespace {

namespace ws = seine::websocket;
using namespace std::chrono_literals;

/// Joins a WebSocket to the lines of standard input and output.
class Console : public seine::InboundHandler<ws::Text, ws::Binary> {
 public:
  explicit Console(std::optional<seine::Error>& error) : error_(error) {}

  void channel_read(seine::Context& /*ctx*/, ws::Text text) override { print(text.data); }
  void channel_read(seine::Context& /*ctx*/, ws::Binary binary) override { print(binary.data); }

  void user_event_triggered(seine::Context& ctx, seine::Message event) override {
    if (event.is<ws::Opened>()) {
      quiet_ = ctx.timer([&ctx] { ctx.close(); });
      await_input(ctx);
    } else if (const auto* closed = event.get_if<ws::Closed>()) {
      closed_ = true;
      check(*closed);
    }
  }

  void channel_writability_changed(seine::Context& ctx) override {
    if (stalled_) go_on(ctx);
  }

  void exception_caught(seine::Context& ctx, const seine::Error& error) override {
    if (!error_) error_ = error;
    ctx.abort();
  }

 private:
  void check(const ws::Closed& closed) {
    if (error_ || (closed.is_clean && (closed.code == ws::close_code::normal ||
                                       closed.code == ws::close_code::none))) {
      return;
    }
    const std::string farewell = "the server closed with code " + std::to_string(closed.code) +
                                 (closed.reason.empty() ? "" : ": " + seine::quote(closed.reason));
    error_.emplace(seine::Errc::closed_channel, closed.is_clean ? farewell : closed.reason);
  }

  // This blocks if the output is slow. The loop serves nobody else, so that is back-pressure.
  void print(const seine::Bytes& message) {
    if (!message.empty()) std::fwrite(message.data(), 1, message.size(), stdout);
    std::fputc('\n', stdout);
    examples::flush_output();
    // Only a reply puts the close off, or a server that keeps talking would do so for ever.
    if (unanswered_ == 0) return;
    --unanswered_;
    if (quiet_.is_armed()) close_when_quiet();
  }

  // Many servers answer a Close frame at once, and drop the replies that they have yet to send.
  void close_when_quiet() { quiet_.arm(unanswered_ > 0 ? 2s : 100ms); }

  void await_input(seine::Context& ctx) {
    ctx.listen(examples::read_input(ctx.loop()), [this, &ctx](seine::Result<seine::Bytes> chunk) {
      if (!closed_) send_input(ctx, chunk.value());
    });
  }

  void send_input(seine::Context& ctx, const seine::Bytes& chunk) {
    const std::size_t scanned = unsent_.size();
    at_end_ = chunk.empty();
    unsent_.write(at_end_ && !unsent_.empty() ? "\n" : chunk.view());

    seine::Bytes lines = unsent_.freeze();
    for (auto end = lines.find('\n', scanned); end; end = lines.find('\n')) {
      seine::Bytes line = lines.take(*end + 1);
      line.truncate(line.view().ends_with("\r\n") ? *end - 1 : *end);
      ++unanswered_;
      ctx.write(ws::Text{std::move(line)});
    }
    unsent_ = seine::Buffer(std::move(lines));
    go_on(ctx);
  }

  // Only while the server keeps up, so memory stays bounded.
  void go_on(seine::Context& ctx) {
    stalled_ = !ctx.is_writable();
    if (stalled_ || closed_) return;
    at_end_ ? close_when_quiet() : await_input(ctx);
  }

  std::optional<seine::Error>& error_;
  /// The start of a line.
  seine::Buffer unsent_;
  std::uint64_t unanswered_ = 0;
  seine::Timer quiet_;
  bool stalled_ = false;
  bool at_end_ = false;
  bool closed_ = false;
};

}  // namespace

int main(int argc, char** argv) try {
  std::string url;
  ws::ConnectOptions options{
      .websocket = {.connection = {.max_message_size = 16 << 20, .deflate = ws::DeflateOptions{}}}};
  const auto trust = [&](const std::string& file) {
    options.tls = seine::tls::ClientContext({.ca_file = file});
  };
  examples::parse_own_flags(
      argc, argv, "Sends each line of standard input as a text message, and prints each message.",
      {{.name = "URL", .help = "ws://... or wss://...", .read = [&](auto& text) { url = text; }},
       {.name = "--ca", .help = "Trust this PEM file alone", .read = trust, .required = false}});
  examples::prepare_console();
  std::optional<seine::Error> error;

  seine::ManualLoop loop;
  const auto add_console = [&](seine::Pipeline& p) { p.add_last<Console>(error); };
  const seine::Channel channel = loop.run_until(ws::connect(loop, url, add_console, options));
  loop.run_until(channel.close_future());
  // Handlers hear of the close in a task, which this lets run.
  loop.shutdown_gracefully();
  loop.run();
  if (error) error->raise();
  return 0;
} catch (const std::exception& error) {
  return examples::report_failure(argv[0], error);
}
