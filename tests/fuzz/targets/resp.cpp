// Both codecs of RESP, each beside the other's encoder.

#include <algorithm>

#include <seine/redis/codec.hpp>

#include "fuzz/harness/connection.hpp"
#include "fuzz/harness/target.hpp"

namespace seine::fuzz {
namespace {

template <class T>
std::vector<T> all_of_type(const Outcome& outcome) {
  std::vector<T> found;
  for (const Message& entry : outcome.entries) {
    if (const T* message = entry.get_if<T>()) found.push_back(*message);
  }
  return found;
}

/// What `Reader` makes of what `Writer` makes of `messages`, under no limit that they could pass.
template <class Writer, class Reader, class T>
std::vector<T> after_a_hop(const std::vector<T>& messages,
                           redis::Version version = redis::Version::resp2) {
  EmbeddedChannel writer([](Pipeline& p) { p.add_last<Writer>(); });
  if constexpr (std::is_same_v<Writer, redis::ServerCodec>) writer.write_outbound(version);
  std::size_t most = 0;
  for (const T& message : messages) {
    most += message.size();
    writer.write_outbound(message);
  }
  const Bytes wire = writer.read_outbound_bytes();
  require(wire.size() <= most, "an encoding is no longer than its message's size");
  const Outcome outcome = outcome_of([](Pipeline& p) { p.add_last<Reader>(); }, whole(wire.view()));
  require(!outcome.has_error(), "an encoding decodes");
  return all_of_type<T>(outcome);
}

/// Gives the number of elements at all depths.
std::size_t check_limits(const redis::Value& value, const redis::CodecOptions& options,
                         std::size_t depth) {
  require(depth <= options.max_depth, "max_depth holds");
  require(value.text().size() <= std::max(options.max_bulk_length, options.max_line_length),
          "the limits on a string hold");
  std::size_t count = 0;
  for (const std::span<const redis::Value> part : {value.elements(), value.attributes()}) {
    for (const redis::Value& element : part) count += 1 + check_limits(element, options, depth + 1);
  }
  return count;
}

/// RESP3 has one null for the two of RESP2.
bool is_same_but_for_nulls(const redis::Value& left, const redis::Value& right) {
  if (!std::ranges::equal(left.attributes(), right.attributes(), is_same_but_for_nulls))
    return false;
  if (left.is_null()) return right.is_null();
  if (left.elements().empty()) return left.with_attributes({}) == right.with_attributes({});
  return left.type() == right.type() &&
         std::ranges::equal(left.elements(), right.elements(), is_same_but_for_nulls);
}

void check_messages(const std::vector<redis::Value>& values, const redis::CodecOptions& options) {
  for (const redis::Value& value : values) {
    require(check_limits(value, options, 0) <= options.max_elements, "max_elements holds");
  }
  const auto hop = after_a_hop<redis::ServerCodec, redis::ClientCodec, redis::Value>;
  const std::vector<redis::Value> older = hop(values, redis::Version::resp2);
  require(older.size() == values.size(), "in RESP2, a value is still one value");
  require(hop(older, redis::Version::resp2) == older, "values come back from RESP2");
  require(std::ranges::equal(values, hop(values, redis::Version::resp3), is_same_but_for_nulls),
          "values come back from RESP3");
}

void check_messages(const std::vector<redis::Command>& commands,
                    const redis::CodecOptions& options) {
  for (const redis::Command& command : commands) {
    require(!command.words().empty(), "a command has a name");
    require(command.words().size() <= options.max_elements, "max_elements holds");
    for (const Bytes& word : command.words()) {
      require(word.size() <= std::max(options.max_bulk_length, options.max_line_length),
              "the limits on a word hold");
    }
  }
  require(after_a_hop<redis::ClientCodec, redis::ServerCodec>(commands) == commands,
          "commands come back from their encoding");
}

template <class Reader, class T>
bool check_resp(Input& input) {
  const redis::CodecOptions options{.max_bulk_length = input.pick({40, 0, 3}),
                                    .max_line_length = input.pick({40, 0, 3}),
                                    .max_elements = input.pick({12, 0, 2}),
                                    .max_depth = input.pick({4, 1, 2}),
                                    .max_size = input.pick({300, 1, 20})};
  const Application application{.takes_errors = !input.flag()};
  const Initializer reader = [&](Pipeline& p) { p.add_last<Reader>(options); };
  const Outcome outcome = outcome_of(reader, whole(input.payload()), application);
  const Outcome in_chunks = outcome_of(reader, input.cut(input.payload()), application);
  require_same(outcome, in_chunks);
  require(all_of_type<T>(outcome) == all_of_type<T>(in_chunks), "chunks change no message");
  outcome.require_nothing_after_an_error();
  check_messages(all_of_type<T>(outcome), options);
  return !outcome.has_error();
}

}  // namespace

bool resp(Input& input) {
  return input.pick<Check>({check_resp<redis::ServerCodec, redis::Command>,
                            check_resp<redis::ClientCodec, redis::Value>})(input);
}

}  // namespace seine::fuzz
