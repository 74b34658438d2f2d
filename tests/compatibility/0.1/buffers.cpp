// Buffer, Bytes and ByteQueue.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <seine/seine.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::string_view_literals;

static_assert(WireInteger<std::uint16_t> && WireInteger<std::int64_t> && !WireInteger<bool>);

constexpr std::array<std::byte, 2> raw{std::byte{'a'}, std::byte{'b'}};

void check_writing() {
  Buffer buffer;
  check(buffer.empty());
  buffer.reserve(100);
  check(buffer.capacity() >= 100);
  buffer.write<std::uint16_t>(0).write(raw).write("c").write(Bytes::from_static("d"));
  buffer.set<std::uint16_t>(0, 4);
  buffer.write<std::uint16_t>(1, ByteOrder::little).write_varint(300).write_zeros(1);
  check(buffer.view() == "\0\4abcd\1\0\xAC\2\0"sv && buffer.span().size() == buffer.size());
  check(throws(Errc::out_of_bounds, [&] { buffer.set<std::uint32_t>(9, 0, ByteOrder::big); }));

  buffer.clear();
  copy_bytes(buffer.prepare(1).data(), raw.data(), 1);
  buffer.commit(1);
  Buffer continued(buffer.freeze(), 8);
  check(buffer.empty() && continued.write("y").view() == "ay");
  const Bytes kept = Bytes::copy_of("kept");
  check(Buffer(kept).write("!").view() == "kept!" && kept == "kept");
  check(Buffer(64).capacity() >= 64);
}

void check_reading() {
  Bytes input = Bytes::copy_of("\0\4abcd\1\0\xAC\2rest"sv);
  check(input.peek<std::uint16_t>() == 4 && input.peek<std::uint16_t>(6, ByteOrder::little) == 1);
  check(input.find('c') == 4U && input.find("cd", 1) == 4U && !input.find('a', 3));
  check(input.slice(2, 2) == Bytes::copy_of(raw));

  const auto length = input.read<std::uint16_t>();
  check(input.take(length) == "abcd");
  check(input.read<std::uint16_t>(ByteOrder::little) == 1 && input.read_varint() == 300U);
  check(throws(Errc::out_of_bounds, [&] { input.skip(5); }) && input.size() == 4);
  input.truncate(2);
  input.append(Bytes::from_static("ad"));
  check(input.view() == "read" && input.span().data() == input.data() && Bytes().empty());
}

void check_memory() {
  int releases = 0;
  {
    const Bytes foreign = Bytes::adopt(raw, [&] { ++releases; });
    const SliceBatch batch(foreign);
    check(foreign.slice(1, 1) == "b" && releases == 0);
  }
  check(releases == 1);

  Bytes few = Buffer().write_zeros(4096).freeze().slice(0, 100);
  check(few.footprint() >= 4096 && few.is_sparse());
  few.compact();
  check(few.size() == 100 && few.footprint() < 4096);
}

void check_queue() {
  ByteQueue queue;
  queue.push(Bytes::from_static("one"));
  queue.push(Bytes::from_static("two"));
  check(queue.size() == 6 && queue.pieces().size() == 2);
  queue.skip(1);
  check(queue.pop(1) == "n" && queue.pop() == "e");
  queue.clear();
  check(queue.empty() && queue.pop().empty());
}

}  // namespace

int main() {
  check_writing();
  check_reading();
  check_memory();
  check_queue();
}
