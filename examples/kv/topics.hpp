#pragma once

#include <map>
#include <mutex>
#include <string>

#include <seine/redis.hpp>

namespace kv {

/// Who has subscribed to what. Redis calls a topic a channel. Any thread.
class Topics {
 public:
  void join(const std::string& topic, const seine::Channel& subscriber) {
    const std::scoped_lock lock(mutex_);
    groups_[topic].add(subscriber);
  }

  void leave(const std::string& topic, const seine::Channel& subscriber) {
    const std::scoped_lock lock(mutex_);
    const auto entry = groups_.find(topic);
    if (entry == groups_.end()) return;
    entry->second.remove(subscriber);
    if (entry->second.size() == 0) groups_.erase(entry);
  }

  /// Gives the number of subscribers. The group has `sender` wait for those that are behind, and
  /// drops those that stay so.
  std::size_t publish(std::string_view topic, seine::redis::Value message,
                      const seine::Channel& sender) {
    std::unique_lock lock(mutex_);
    const auto entry = groups_.find(topic);
    if (entry == groups_.end()) return 0;
    const seine::ChannelGroup group = entry->second;
    lock.unlock();
    const std::size_t count = group.size();
    group.broadcast(std::move(message), {.sender = sender, .include_sender = true});
    return count;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, seine::ChannelGroup, std::less<>> groups_;
};

}  // namespace kv
