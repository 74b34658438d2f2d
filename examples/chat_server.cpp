#include <seine/codec/line.hpp>
#include <seine/seine.hpp>

#include "support/serve.hpp"

namespace {

class Chat : public seine::InboundHandler<seine::Bytes> {
 public:
  explicit Chat(seine::ChannelGroup room) : room_(std::move(room)) {}

  void channel_active(seine::Context& ctx) override { room_.add(ctx.channel()); }

  void channel_read(seine::Context& ctx, seine::Bytes line) override {
    // Ended here, once, and not by an encoder for each member.
    seine::Buffer ended(std::move(line), /*room=*/1);
    room_.broadcast(ended.write("\n").freeze(), {.sender = ctx.channel()});
  }

 private:
  seine::ChannelGroup room_;
};

}  // namespace

int main(int argc, char** argv) {
  const seine::ChannelGroup room;
  return examples::serve(argc, argv, "Sends each line, of up to 8 KiB, to every other client.",
                         [room](seine::Pipeline& pipeline) {
                           pipeline.add_last<seine::LineDecoder>();
                           pipeline.add_last<Chat>(room);
                         });
}
