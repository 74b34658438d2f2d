#include "io/signal_source.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <string>
#include <thread>

#include "io/posix/event_descriptor.hpp"

namespace seine::io {

struct SignalSource::Subscription {
  /// Zero while the slot is free.
  std::atomic<int> signal{0};
  std::atomic<int> descriptor{-1};
  std::atomic<bool> arrived{false};
};

namespace {

// A signal handler can take no lock and follow no pointer that may be freed, hence a fixed table.
constinit std::array<SignalSource::Subscription, 256> table;
constinit std::atomic<int> handlers_running{0};

constinit std::mutex table_mutex;
constinit std::array<struct sigaction, NSIG> earlier_actions{};

void on_signal(int signal) {
  const int saved_errno = errno;
  ++handlers_running;
  for (SignalSource::Subscription& slot : table) {
    if (slot.signal != signal) continue;
    slot.arrived = true;
    ::eventfd_write(slot.descriptor, 1);
  }
  --handlers_running;
  errno = saved_errno;
}

SignalSource::Subscription* find_slot(int signal) {
  const auto slot =
      std::ranges::find_if(table, [&](auto& entry) { return entry.signal == signal; });
  return slot == table.end() ? nullptr : &*slot;
}

}  // namespace

Result<std::unique_ptr<SignalSource>> SignalSource::create(std::span<const int> signals) {
  Result<Descriptor> descriptor = open_event_descriptor();
  if (!descriptor) return failure(descriptor.error());
  std::unique_ptr<SignalSource> source(new SignalSource(std::move(*descriptor)));
  for (const int signal : signals) {
    if (const Result<void> subscribed = source->subscribe(signal); !subscribed) {
      return failure(subscribed.error().with_context("watch signal " + std::to_string(signal)));
    }
  }
  return source;
}

Result<void> SignalSource::subscribe(int signal) {
  if (signal <= 0 || signal >= NSIG) return failure({Errc::invalid_argument, "no such signal"});
  if (std::ranges::any_of(subscriptions_, [&](auto* slot) { return slot->signal == signal; })) {
    return {};
  }
  // First, since nothing may throw once the handler is in place.
  subscriptions_.reserve(subscriptions_.size() + 1);
  const std::scoped_lock lock(table_mutex);
  Subscription* slot = find_slot(0);
  if (!slot) {
    return failure({Errc::rejected, "at most " + std::to_string(table.size()) + " can be watched"});
  }
  const bool first = !find_slot(signal);
  slot->descriptor = descriptor_.get();
  slot->arrived = false;
  slot->signal = signal;

  struct sigaction action{};
  action.sa_handler = &on_signal;
  action.sa_flags = SA_RESTART;
  if (first && ::sigaction(signal, &action, &earlier_actions[static_cast<unsigned>(signal)]) < 0) {
    slot->signal = 0;
    return failure({Errc::invalid_argument, "it cannot be caught"});
  }
  subscriptions_.push_back(slot);
  return {};
}

SignalSource::~SignalSource() {
  const std::scoped_lock lock(table_mutex);
  for (Subscription* slot : subscriptions_) {
    const int signal = slot->signal.exchange(0);
    if (find_slot(signal)) continue;
    ::sigaction(signal, &earlier_actions[static_cast<unsigned>(signal)], nullptr);
  }
  // A handler on another thread may be about to write to the descriptor.
  while (handlers_running > 0) std::this_thread::yield();
}

std::optional<int> SignalSource::take() {
  eventfd_t ignored = 0;
  ::eventfd_read(descriptor_.get(), &ignored);
  const auto slot = std::ranges::find_if(
      subscriptions_, [](Subscription* entry) { return entry->arrived.exchange(false); });
  if (slot == subscriptions_.end()) return std::nullopt;
  ::eventfd_write(descriptor_.get(), 1);
  // It goes last, so that a flood of one signal cannot hide another.
  std::ranges::rotate(subscriptions_, slot + 1);
  return subscriptions_.back()->signal.load();
}

}  // namespace seine::io
