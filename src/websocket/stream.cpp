#include "seine/websocket/stream.hpp"

#include <utility>

#include "seine/coro/connect.hpp"

namespace seine::websocket {

Task<Result<Stream>> connect_stream(std::string url) {
  const ConnectOptions defaults;
  return connect_stream(std::move(url), defaults);
}

Task<Result<Stream>> connect_stream(std::string url, const ConnectOptions& options,
                                    const StreamOptions& stream_options) {
  auto open = [url = std::move(url), options](const EventLoop& loop, Initializer tail) {
    return connect(loop, url, std::move(tail), options);
  };
  return open_stream<Received, Sent>(moved(open), stream_options);
}

}  // namespace seine::websocket
