#include "seine/buffer/bytes.hpp"

#include <algorithm>
#include <cstring>
#include <string>

#include "base/report.hpp"
#include "buffer/search.hpp"
#include "seine/base/error.hpp"
#include "seine/buffer/buffer.hpp"

namespace seine {
namespace {

using detail::Block;

/// More references than a batch could ever hand out, so it never checks for running short.
constexpr std::uint64_t batch_size = std::uint64_t{1} << 48;

struct ForeignBlock : Block {
  Runnable release;
};

/// Holding every reference means that no other thread can touch the count.
void release_many(Block* block, std::uint64_t count) noexcept {
  if (block->references.load(std::memory_order_acquire) == count ||
      block->references.fetch_sub(count, std::memory_order_acq_rel) == count) {
    detail::free_block(block);
  }
}

}  // namespace

void detail::release_shared(Block* block) noexcept { release_many(block, 1); }

void detail::throw_out_of_bounds(std::size_t offset, std::size_t length, std::size_t size) {
  Error(Errc::out_of_bounds, std::to_string(length) + " bytes at offset " + std::to_string(offset) +
                                 " are out of bounds of a buffer of " + std::to_string(size))
      .raise();
}

Bytes Bytes::copy_of(std::span<const std::byte> bytes) {
  if (bytes.empty()) return {};
  Block* block = detail::allocate_block(bytes.size());
  detail::copy_bytes(block->begin(), bytes.data(), bytes.size());
  return {block, block->begin(), bytes.size()};
}

Bytes Bytes::adopt(std::span<const std::byte> memory, Runnable release) {
  auto* block = new ForeignBlock;
  block->capacity = memory.size();
  block->release = std::move(release);
  block->release_foreign = [](Block* self) noexcept {
    const std::unique_ptr<ForeignBlock> foreign(static_cast<ForeignBlock*>(self));
    if (foreign->release) detail::run_logged("the release of adopted memory", foreign->release);
  };
  return {block, memory.data(), memory.size()};
}

std::optional<std::size_t> Bytes::find(char needle, std::size_t from) const noexcept {
  const std::size_t offset = view().find(needle, from);
  return offset == std::string_view::npos ? std::nullopt : std::optional(offset);
}

std::optional<std::size_t> Bytes::find(std::string_view needle, std::size_t from) const noexcept {
  if (from > size_) return std::nullopt;
  if (needle.empty()) return from;
  if (needle.size() > size_ - from) return std::nullopt;
  const std::size_t offset = detail::search(view().substr(from), needle);
  return offset == std::string_view::npos ? std::nullopt : std::optional(from + offset);
}

std::optional<std::uint64_t> Bytes::read_varint() {
  constexpr std::size_t last_index = 9;
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < size_; ++i) {
    const auto byte = std::to_integer<std::uint64_t>(data_[i]);
    if (i == last_index && byte > 1) Error(Errc::malformed_varint).raise();
    value |= (byte & 0x7f) << (7 * i);
    if (byte < 0x80) {
      skip(i + 1);
      return value;
    }
  }
  return std::nullopt;
}

void Bytes::append(Bytes more) {
  if (empty()) {
    *this = std::move(more);
  } else if (!more.empty()) {
    *this = Buffer(std::move(*this), more.size()).write(more).freeze();
  }
}

void Bytes::compact() {
  if (empty() || (is_sparse() && footprint() > 64)) *this = copy_of(span());
}

SliceBatch::SliceBatch(const Bytes& bytes) noexcept : outer_(detail::spare_references) {
  if (!bytes.block_ || bytes.block_ == outer_.block) return;
  bytes.block_->references.fetch_add(batch_size, std::memory_order_relaxed);
  detail::spare_references = {.block = bytes.block_, .count = batch_size};
  opened_ = true;
}

SliceBatch::~SliceBatch() {
  if (!opened_) return;
  const detail::SpareReferences spare = std::exchange(detail::spare_references, outer_);
  release_many(spare.block, spare.count);
}

}  // namespace seine
