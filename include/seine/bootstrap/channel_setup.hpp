#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "seine/base/endpoint.hpp"
#include "seine/bootstrap/resolver.hpp"
#include "seine/channel/channel_factory.hpp"
#include "seine/channel/pipeline.hpp"
#include "seine/loop/event_loop_group.hpp"

namespace seine {

/// Where a bootstrap puts channels: on a group's loops in turn, or on one loop.
///
/// A counted handle, which may outlive the group; what is then started on it fails. Any thread.
class Loops {
 public:
  /// All the loops of `group`, taken as its chooser says.
  Loops(const EventLoopGroup& group) noexcept : set_(detail::core_of(group)) {}
  /// That loop alone.
  Loops(const EventLoop& loop) : set_(std::make_shared<detail::LoopSet>(std::vector{loop})) {}

  /// The caller's loop if it is one of these, and else the next in turn. Any thread.
  [[nodiscard]] const EventLoop& pick() const {
    const EventLoop* const own = set_->callers();
    return own ? *own : set_->next();
  }

 private:
  friend struct detail::Internals;

  [[nodiscard]] const std::shared_ptr<detail::LoopSet>& core() const noexcept { return set_; }

  std::shared_ptr<detail::LoopSet> set_;
};

namespace detail {

/// What a bootstrap gives each of its channels.
struct ChannelSetup {
  template <class T>
  void add_attribute(const AttributeKey<T>& key, T value) {
    attributes.emplace_back([&key, value = std::move(value)](const Channel& channel) {
      channel.set_attribute(key, value);
    });
  }

  /// A copy whose channel takes over `socket`.
  [[nodiscard]] ChannelSetup adopting(Descriptor socket) const;

  std::shared_ptr<LoopSet> loops;
  ChannelOptions options;
  std::vector<std::function<void(const Channel&)>> attributes;
  Initializer initializer;
  SocketSource socket_source;
  Resolver resolver;
};

}  // namespace detail
}  // namespace seine
