#pragma once

#include <gmock/gmock.h>

#include <optional>
#include <string>
#include <vector>

#include <seine/testing/embedded_channel.hpp>
#include <seine/tls/alpn.hpp>
#include <seine/tls/handler.hpp>

#include "support/certificates.hpp"
#include "support/probe.hpp"

namespace seine::test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// What has reached the end of a pipeline.
struct Seen {
  /// The messages of all errors.
  [[nodiscard]] std::string error() const {
    std::string text;
    for (const Error& each : errors) text += (text.empty() ? "" : "; ") + each.message();
    return text;
  }

  std::string data;
  std::size_t reads = 0;
  std::optional<tls::HandshakeComplete> handshake;
  std::vector<Error> errors;
  /// The other user events, and then how the input has ended.
  std::vector<std::string> events;
  std::function<void(Context&)> on_read;
  Context* ctx = nullptr;
};

/// Takes errors and does not close, so that a close is the TLS handler's own doing.
class Recorder final : public InboundHandler<Bytes> {
 public:
  explicit Recorder(Seen& seen) : seen_(seen) {}

  void handler_added(Context& ctx) override { seen_.ctx = &ctx; }

  void channel_read(Context& ctx, Bytes data) override {
    seen_.data += data.view();
    ++seen_.reads;
    if (seen_.on_read) seen_.on_read(ctx);
  }

  void user_event_triggered(Context& /*ctx*/, Message event) override {
    if (auto* handshake = event.get_if<tls::HandshakeComplete>()) {
      seen_.handshake = std::move(*handshake);
    } else {
      seen_.events.push_back(event.type_name().substr(event.type_name().rfind(':') + 1));
    }
  }

  void exception_caught(Context& /*ctx*/, const Error& error) override {
    seen_.errors.push_back(error);
  }

  void channel_inactive(Context& ctx) override {
    seen_.events.emplace_back(ctx.has_peer_finished() ? "finished"
                              : ctx.is_input_broken() ? "broken"
                                                      : "closed");
  }

 private:
  Seen& seen_;
};

/// One end of a connection in memory.
struct Side : Seen {
  explicit Side(const Initializer& initializer, const ChannelOptions& options = {})
      : wire(
            [&](Pipeline& p) {
              initializer(p);
              p.add_last<Recorder>(*this);
            },
            options) {}

  void write(std::string_view text, Completion&& done = {}) {
    wire.write_outbound(bytes_of(text), std::move(done));
  }

  [[nodiscard]] bool is_open() const { return wire.channel().is_open(); }

  /// Gives `other` what this side has sent, as one read. Says whether there was anything.
  bool send_to(Side& other) {
    wire.run_pending_tasks();
    Bytes bytes = wire.read_outbound_bytes();
    if (bytes.empty()) return false;
    try {
      other.wire.write_inbound(std::move(bytes));
    } catch (const Exception& exception) {
      if (exception.error() != Errc::closed_channel) throw;
    }
    return true;
  }

  EmbeddedChannel wire;
};

/// Carries bytes both ways until neither side has more.
inline void exchange(Side& a, Side& b) {
  for (bool busy = true; busy;) {
    busy = a.send_to(b);
    busy |= b.send_to(a);
  }
}

/// Made once, and not to be changed.
inline const Certificates& files() {
  static const Certificates shared;
  return shared;
}

inline tls::ServerContext server_context(tls::ServerContextOptions options = {}) {
  if (options.certificate_file.empty()) {
    options.certificate_file = files().certificate;
    options.key_file = files().key;
  }
  return tls::ServerContext(std::move(options));
}

inline tls::ClientContext client_context(tls::ClientContextOptions options = {}) {
  if (options.ca_file.empty()) options.ca_file = files().ca;
  return tls::ClientContext(options);
}

inline Initializer serving(const tls::ServerContext& context = server_context(),
                           const tls::ServerHandlerOptions& options = {}) {
  return [=](Pipeline& p) { p.add_last<tls::ServerHandler>(context, options); };
}

inline Initializer calling(const tls::ClientContext& context = client_context(),
                           const std::string& host = "localhost") {
  return [=](Pipeline& p) { p.add_last<tls::ClientHandler>(context, host); };
}

/// A server and a client whose handshake has gone as far as it can.
struct Pair {
  explicit Pair(const Initializer& for_server = serving(),
                const Initializer& for_client = calling(),
                const ChannelOptions& server_options = {})
      : server(for_server, server_options), client(for_client) {
    run();
  }

  void run() { exchange(client, server); }

  Side server;
  Side client;
};

}  // namespace seine::test
