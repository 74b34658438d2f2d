#pragma once

#include <type_traits>
#include <utility>

#include "seine/coro/serve.hpp"
#include "seine/http/message.hpp"

namespace seine::http {

/// Answers each request with a task: `respond(Request)` gives a `Task<Response>`.
///
///     Task<http::Response> respond(http::Request request);
///
///     pipeline.add_last<http::ServerCodec>();  // Or in the initializer of an HTTP/2 stream.
///     pipeline.add_last<http::RequestAggregator>();
///     http::serve(pipeline, respond);
///
/// If it throws, that is logged, the client gets a 500, and the channel closes. It is cancelled
/// when the channel closes, as after a reset. To stream bodies, use `seine::serve`. Loop-only.
template <class F>
// Or an unqualified `serve` of a session that reads HTTP messages would find this one by ADL.
  requires std::is_invocable_v<F&, Request>
void serve(Pipeline& pipeline, F respond) {
  static_assert(std::is_invocable_r_v<Task<Response>, F&, Request>,
                "the function must take an http::Request and give a Task<http::Response>");
  const auto session = [](Stream<Request, Response> client, F function) -> Task<> {
    for (;;) {
      if (Result<Request> request = co_await client.read()) {
        Response response = co_await function(std::move(*request));
        co_await client.write(moved(response));
      } else if (client.has_ended() || this_task::is_cancelled()) {
        break;
      }
    }
    // The protocol knows when to close, and by now the channel may be a WebSocket or a tunnel.
    client.detach();
  };
  seine::serve(pipeline, {.cancel_on_close = true}, session, std::move(respond));
}

}  // namespace seine::http
