#include <seine/seine.hpp>

#include "support/serve.hpp"

namespace {

void relay_to(const seine::Endpoint& upstream, seine::Pipeline& client) {
  const seine::Relay relay;
  relay.attach(client);
  seine::Bootstrap{}
      .group(client.loop())
      .handler([relay](seine::Pipeline& server) { relay.attach(server); })
      .connect(upstream)
      .add_listener([](const seine::Result<seine::Channel>& connected) {
        if (!connected) seine::log(seine::LogLevel::warning, connected.error().message());
      });
}

}  // namespace

int main(int argc, char** argv) {
  seine::Endpoint upstream;
  return examples::serve(
      argc, argv, "Relays each connection to another server, both ways.",
      [&](seine::Pipeline& client) { relay_to(upstream, client); },
      {{"--upstream", "The server to relay to, as HOST:PORT",
        [&](const std::string& text) { upstream = seine::Endpoint::parse(text).value(); }}});
}
