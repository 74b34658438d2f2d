#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace peers {

/// Bytes that grow without a limit, since the closed-loop load keeps every queue short.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { std::free(data_); }

  /// Adds `n` uninitialised bytes and returns their address.
  char* extend(std::size_t n) {
    if (size_ + n > capacity_) [[unlikely]] {
      capacity_ = std::max(size_ + n, capacity_ * 2);
      void* grown = std::realloc(data_, capacity_);
      if (!grown) std::abort();
      data_ = static_cast<char*>(grown);
    }
    size_ += n;
    return data_ + size_ - n;
  }

  void append(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(extend(bytes.size()), bytes.data(), bytes.size());
  }

  void drop_front(std::size_t n) {
    size_ -= n;
    if (size_ && n) std::memmove(data_, data_ + n, size_);
  }

  void clear() { size_ = 0; }
  bool empty() const { return size_ == 0; }
  std::string_view view() const { return {data_, size_}; }

 private:
  char* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace peers
