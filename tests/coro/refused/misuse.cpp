// Each value of MISUSE adds one line that must not compile. Without one, all of it must.

#include <memory>
#include <string>
#include <utility>

#include <seine/seine.hpp>

#ifndef MISUSE
#define MISUSE 0
#endif

struct Parcel {
  std::string contents;
};

seine::Task<int> answer() { co_return 42; }

seine::Task<> session(seine::Stream<Parcel> peer) {
  Parcel parcel{"text"};
  auto work = [text = std::string("text")] { return text.size(); };
  seine::Task<int> task = answer();
#if MISUSE == 1
  co_await task;
#elif MISUSE == 2
  co_await std::suspend_always();
#elif MISUSE == 3
  seine::spawn(seine::this_task::loop(), answer());
#elif MISUSE == 4
  co_await peer.write(std::string("text"));
#elif MISUSE == 5
  seine::serve(peer.channel().pipeline(), answer);
#elif MISUSE == 6
  co_await peer.write(Parcel{"text"});
#elif MISUSE == 7
  co_await seine::offload([parcel] { return parcel.contents.size(); });
#elif MISUSE == 8
  struct alignas(64) Line {};
  co_await []() -> seine::Task<Line> { co_return Line(); }();
#elif MISUSE == 9
  seine::this_task::loop().execute(answer);
#elif MISUSE == 10
  seine::this_task::loop().submit(answer);
#elif MISUSE == 11
  peer.channel().close().add_listener([](const seine::Result<void>&) { return answer(); });
#elif MISUSE == 12
  seine::Sharded<int>(seine::EventLoopGroup()).call(0, [](int&) { return answer(); }, [](auto) {});
#elif MISUSE == 13
  seine::Sharded<int>(seine::EventLoopGroup()).call(0, [](int&) {}, [](auto) { return answer(); });
#endif
  co_await std::move(task);
  co_await peer.write(seine::moved(parcel));
  co_await seine::offload(seine::moved(work));
}
