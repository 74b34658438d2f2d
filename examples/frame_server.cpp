#include <seine/seine.hpp>

#include "support/serve.hpp"

namespace {

struct EchoFrame : seine::InboundHandler<seine::Bytes> {
  void channel_read(seine::Context& ctx, seine::Bytes frame) override {
    ctx.write(std::move(frame));
  }
};

}  // namespace

int main(int argc, char** argv) {
  return examples::serve(argc, argv, "Sends back every frame: a 4-byte length, then up to 1 MiB.",
                         [](seine::Pipeline& pipeline) {
                           pipeline.add_last<seine::LengthFieldDecoder>();
                           pipeline.add_last<seine::LengthFieldEncoder>();
                           pipeline.add_last<EchoFrame>();
                         });
}
