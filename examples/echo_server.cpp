#include <seine/seine.hpp>

#include "support/serve.hpp"

namespace {

struct Echo : seine::InboundHandler<seine::Bytes> {
  void channel_read(seine::Context& ctx, seine::Bytes data) override { ctx.write(std::move(data)); }
};

}  // namespace

int main(int argc, char** argv) {
  return examples::serve(argc, argv, "Sends back every byte.",
                         [](seine::Pipeline& pipeline) { pipeline.add_last<Echo>(); });
}
