#include "fuzz/harness/connection.hpp"

#include <thread>

#include "fuzz/harness/target.hpp"

namespace seine::fuzz {

Connection::Connection(const Initializer& initializer, const Application& application)
    : channel_([&](Pipeline& pipeline) {
        initializer(pipeline);
        pipeline.add_last<Recorder>(outcome_, application, pauses_);
      }) {}

template <class Step>
void Connection::drive(Step step) {
  if (!channel_.channel().is_open()) return;
  try {
    step();
  } catch (const Exception& untaken) {
    if (!outcome_.has_error()) fail(std::string("the application missed: ") + untaken.what());
  }
}

void Connection::feed(const Reads& reads) {
  bool is_pooled = true;
  for (const Read& read : reads) {
    pauses_ = read.pauses;
    // Only pooled memory is joined in place, and only the other kind has an exact end.
    is_pooled = !is_pooled;
    drive([&] {
      channel_.write_inbound(is_pooled ? Bytes::copy_of(read.bytes) : tracked_copy(read.bytes));
    });
  }
}

Outcome Connection::finish(Offloads offloads) {
  drive([&] { channel_.end_inbound(); });
  while (offloads == Offloads::some && channel_.channel().is_open()) {
    std::this_thread::yield();
    drive([&] { channel_.run_pending_tasks(); });
  }
  require(!channel_.channel().is_open(), "the channel closes at the end of its input");
  outcome_.sent = channel_.read_outbound_bytes().view();
  return std::move(outcome_);
}

Outcome outcome_of(const Initializer& initializer, const Reads& reads,
                   const Application& application) {
  Connection connection(initializer, application);
  connection.feed(reads);
  return connection.finish();
}

void require_same(const Outcome& at_once, const Outcome& in_chunks) {
  require_equal(at_once.text(), in_chunks.text(), "chunks change nothing that is read");
  require_equal(at_once.sent, in_chunks.sent, "chunks change nothing that is sent");
}

}  // namespace seine::fuzz
