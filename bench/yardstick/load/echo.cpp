// The protocols whose reply is the request: plain bytes, and frames with a length in front.

#include <netinet/in.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "failure.hpp"
#include "protocol.hpp"
#include "script.hpp"

namespace load {
namespace {

class Echo final : public Protocol {
 public:
  Echo(Script script, unsigned connections) : script_(std::move(script)), awaited_(connections) {}

  [[nodiscard]] std::size_t reply_size() const override { return script_.batch_size; }

  std::string_view next_batch(Connection& connection) override {
    return awaited_[connection.id] = script_.batch(connection.turn++);
  }

  bool verify(Connection& connection, std::string_view data) override {
    std::string_view& awaited = awaited_[connection.id];
    if (!awaited.starts_with(data)) fail("the reply differs from the request");
    awaited.remove_prefix(data.size());
    return awaited.empty();
  }

 private:
  Script script_;
  std::vector<std::string_view> awaited_;
};

}  // namespace

std::unique_ptr<Protocol> make_echo(const Options& options) {
  Script script{.stride = 64, .batch_size = options.size * options.depth};
  script.text = Noise().take(script.batch_size + script.stride * Script::variants);
  return std::make_unique<Echo>(std::move(script), options.connections);
}

std::unique_ptr<Protocol> make_frames(const Options& options) {
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(options.size));
  const std::string prefix(reinterpret_cast<const char*>(&length), sizeof length);
  Script script;
  Noise noise;
  for (std::size_t i = 0; i < options.depth + Script::variants; ++i) {
    script.add_message(prefix + noise.take(options.size), options.depth);
  }
  return std::make_unique<Echo>(std::move(script), options.connections);
}

}  // namespace load
