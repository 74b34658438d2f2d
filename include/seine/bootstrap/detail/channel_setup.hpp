#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "seine/base/endpoint.hpp"
#include "seine/bootstrap/loops.hpp"
#include "seine/bootstrap/resolver.hpp"
#include "seine/channel/channel_factory.hpp"
#include "seine/channel/pipeline.hpp"

namespace seine::detail {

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

}  // namespace seine::detail
