#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <seine/channel/pipeline.hpp>

namespace seine::fuzz {

/// `Bytes` that followed each other, where their boundaries mean nothing.
struct Joined {
  std::string bytes;
};

/// What the application at the end of a pipeline has got: messages, events and `Error`s, in order.
/// It keeps them as they came, so a parser that wrote over what it had passed on would show.
struct Transcript {
  /// A line for each entry. An error shows only its code, since its text may quote a read.
  [[nodiscard]] std::string text() const;

  /// The first of that type, or null.
  template <class T>
  [[nodiscard]] const T* find() const {
    for (const Message& entry : entries) {
      if (const T* found = entry.get_if<T>()) return found;
    }
    return nullptr;
  }

  [[nodiscard]] bool has_error() const { return find<Error>() != nullptr; }

  void require_nothing_after_an_error() const;

  std::vector<Message> entries;
};

/// How the application behaves.
struct Application {
  /// Otherwise the first error fails the channel.
  bool takes_errors = true;
  /// Each `Bytes` is a message of its own, and is not `Joined`.
  bool reads_frames = false;
  /// Sees each message and each event, and may answer.
  std::function<void(Context&, const Message&)> react = {};
};

/// Plays an `Application`, and pauses after each message while `pauses` is set.
class Recorder final : public InboundHandler<Message> {
 public:
  Recorder(Transcript& transcript, Application application, const bool& pauses);

  void channel_read(Context& ctx, Message message) override;
  void user_event_triggered(Context& ctx, Message event) override;
  void exception_caught(Context& ctx, const Error& error) override;

 private:
  Transcript& transcript_;
  Application application_;
  const bool& pauses_;
};

}  // namespace seine::fuzz
