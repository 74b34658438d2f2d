#include <seine/seine.hpp>

#include "support/serve.hpp"

namespace {

seine::Task<> session(seine::Stream<seine::Bytes> peer) {
  while (auto frame = co_await peer.read()) co_await peer.write(std::move(*frame));
}

}  // namespace

int main(int argc, char** argv) {
  return examples::serve(argc, argv, "As frame_server, with a coroutine for each connection.",
                         [](seine::Pipeline& pipeline) {
                           pipeline.add_last<seine::LengthFieldDecoder>();
                           pipeline.add_last<seine::LengthFieldEncoder>();
                           seine::serve(pipeline, session);
                         });
}
