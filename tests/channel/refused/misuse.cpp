// Each value of MISUSE adds one line that must not compile. Without one, all of it must.

#include <memory>
#include <string>

#include <seine/seine.hpp>

#ifndef MISUSE
#define MISUSE 0
#endif

struct Greeter : seine::InboundHandler<seine::Bytes> {
  explicit Greeter(int /*times*/) {}
  void channel_read(seine::Context& /*ctx*/, seine::Bytes /*data*/) override {}
};

void use(seine::Pipeline& pipeline, const std::string& lasting) {
  seine::Buffer buffer;
#if MISUSE == 1
  pipeline.add_last(std::make_unique<Greeter>(1));
#elif MISUSE == 2
  pipeline.add_last<Greeter>();
#elif MISUSE == 3
  struct Forgetful : seine::InboundHandler<seine::Bytes> {};
  pipeline.add_last<Forgetful>();
#elif MISUSE == 4
  pipeline.add_last<std::string>();
#elif MISUSE == 5
  struct ByReference : seine::InboundHandler<const seine::Bytes&> {};
#elif MISUSE == 6
  pipeline.write("text");
#elif MISUSE == 7
  pipeline.write(buffer);
#elif MISUSE == 8
  pipeline.write(seine::Bytes::from_static(lasting + "!"));
#elif MISUSE == 9
  seine::ChannelGroup().broadcast(std::make_unique<int>());
#endif
  pipeline.add_last<Greeter>(1);
  pipeline.add_first<seine::LineDecoder>({.max_length = 80});
  pipeline.write(seine::Bytes::from_static(lasting));
  pipeline.write(std::move(buffer));
}
