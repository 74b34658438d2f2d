#include "engine.hpp"

#include "failure.hpp"

namespace load {

std::unique_ptr<Engine> make_engine(const Options& options, std::size_t reply_size) {
  if (options.io == Io::epoll || options.reconnects()) return make_epoll_engine();
  if (auto engine = make_uring_engine(options.connections, reply_size)) return engine;
  if (options.io == Io::uring) fail("io_uring is not available");
  return make_epoll_engine();
}

}  // namespace load
