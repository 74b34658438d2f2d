#include "seine/testing/decoder_verifier.hpp"

#include <algorithm>
#include <random>

#include "base/text.hpp"
#include "testing/decoder_run.hpp"

namespace seine {
namespace {

using detail::DecoderOutput;
using detail::DecoderRun;
using detail::Feeding;
using Kind = DecoderOutput::Kind;
using Comparers = std::span<const detail::CompareMessages>;

/// The simplest come first, so that a failure names a split that is easy to study.
std::vector<Feeding> plan_feedings(std::size_t size, const VerifyOptions& options) {
  // The whole input again shows a decoder that keeps state between channels.
  std::vector<Feeding> feedings{{}, {.pauses = true}};
  if (size < 2) return feedings;
  // Its raw output is the same in every standard library, which a distribution's is not.
  std::mt19937_64 random(options.seed);
  const auto any_cut = [&] { return 1 + static_cast<std::size_t>(random() % (size - 1)); };

  const std::size_t edge = options.exhaustive_size;
  if (size <= edge) {
    for (std::size_t cut = 1; cut < size; ++cut) feedings.push_back({.cuts = {cut}});
  } else {
    // Headers and trailers are at the ends.
    const std::size_t rounds = std::min(size - 1, std::max<std::size_t>(4, edge * edge / size / 4));
    for (std::size_t i = 1; i <= rounds; ++i) {
      for (const std::size_t cut : {i, size - i, any_cut(), any_cut()}) {
        feedings.push_back({.cuts = {cut}});
      }
    }
  }

  Feeding dripped;
  for (std::size_t cut = 1; cut < size; ++cut) {
    if (cut <= edge || size - cut <= edge) dripped.cuts.push_back(cut);
  }
  feedings.push_back(std::move(dripped));

  for (std::size_t run = 0; run < options.random_runs; ++run) {
    std::vector<std::size_t> cuts(std::min(size, std::size_t{2} << (run / 2 % 8)));
    std::ranges::generate(cuts, any_cut);
    std::ranges::sort(cuts);
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
    feedings.push_back({.cuts = std::move(cuts), .pauses = run % 2 == 1});
  }
  return feedings;
}

std::string describe(const Feeding& feeding, std::size_t size) {
  constexpr std::size_t most_listed = 16;
  const std::vector<std::size_t>& cuts = feeding.cuts;
  std::string text;
  if (cuts.empty()) {
    text = feeding.pauses ? "fed whole" : "fed whole again";
  } else if (cuts.size() > 1 && cuts.size() == size - 1) {
    text = "fed byte by byte";
  } else {
    for (std::size_t i = 0; i < std::min(cuts.size(), most_listed); ++i) {
      text += (i == 0 ? "split at " : ", ") + std::to_string(cuts[i]);
    }
    if (cuts.size() > most_listed) {
      text += " and " + std::to_string(cuts.size() - most_listed) + " more places";
    }
  }
  return feeding.pauses ? text + " with a pause after each message" : text;
}

std::string describe(const DecoderOutput* output) {
  if (!output) return "nothing";
  const Message& value = output->value;
  if (output->kind == Kind::error) {
    return "the error " + quote(value.get_if<Error>()->message());
  }
  if (output->kind == Kind::event) return "an event of type " + value.type_name();
  if (const auto* bytes = value.get_if<Bytes>()) return quote(bytes->view());
  return "a message of type " + value.type_name();
}

std::string describe(const std::optional<Error>& close_reason) {
  return close_reason ? "closed with " + quote(close_reason->message()) : "left open";
}

std::optional<bool> compare(const Message& left, const Message& right, Comparers comparers) {
  for (const detail::CompareMessages comparer : comparers) {
    if (const std::optional<bool> equal = comparer(left, right)) return equal;
  }
  return std::nullopt;
}

/// Texts may quote what had arrived so far, so only codes count.
bool same_verdict(const Error* left, const Error* right) {
  if (!left || !right) return left == right;
  return *left == *right && same_verdict(left->cause(), right->cause());
}

/// Where two `Bytes` part, or the size of the shorter.
std::size_t common_prefix(const Message& left, const Message& right) {
  const std::string_view text = left.get_if<Bytes>()->view();
  const auto end = std::ranges::mismatch(text, right.get_if<Bytes>()->view()).in1;
  return static_cast<std::size_t>(end - text.begin());
}

bool same(const DecoderOutput& left, const DecoderOutput& right, Comparers comparers) {
  if (left.kind != right.kind) return false;
  if (left.kind == Kind::error) {
    return same_verdict(left.value.get_if<Error>(), right.value.get_if<Error>());
  }
  if (left.kind == Kind::interrupted_bytes) {
    return common_prefix(left.value, right.value) ==
           std::min(left.value.payload_size(), right.value.payload_size());
  }
  const std::optional<bool> equal = compare(left.value, right.value, comparers);
  return equal ? *equal : left.value.type_name() == right.value.type_name();
}

std::string contrast(const std::string& got, const std::string& expected) {
  return got + ", but fed whole it is " + expected;
}

std::string contrast(const DecoderOutput* got, const DecoderOutput* expected) {
  if (got && expected && got->value.is<Bytes>() && expected->value.is<Bytes>()) {
    // A quotation is short, and must not end before the difference.
    const std::size_t offset = common_prefix(got->value, expected->value);
    const auto rest = [offset](const DecoderOutput* output) {
      return quote(output->value.get_if<Bytes>()->view().substr(offset));
    };
    if (offset > 40) {
      return contrast(rest(got) + " from byte " + std::to_string(offset), rest(expected));
    }
  }
  const std::string text = describe(got);
  return contrast(text, text == describe(expected) ? "an unequal one" : describe(expected));
}

/// The output at `index`. Bytes that an error ended stand for that error if the other run has none.
const DecoderOutput* culprit(const DecoderRun& run, std::size_t index, const DecoderRun& other) {
  const auto is_interrupted = [index](const DecoderRun& any) {
    return index < any.outputs.size() && any.outputs[index].kind == Kind::interrupted_bytes;
  };
  if (is_interrupted(run) && !is_interrupted(other)) return &run.outputs[index + 1];
  return index < run.outputs.size() ? &run.outputs[index] : nullptr;
}

std::optional<std::string> first_difference(const DecoderRun& run, const DecoderRun& whole,
                                            Comparers comparers) {
  const std::size_t shared = std::min(run.outputs.size(), whole.outputs.size());
  std::size_t index = 0;
  while (index < shared && same(run.outputs[index], whole.outputs[index], comparers)) ++index;
  if (index < std::max(run.outputs.size(), whole.outputs.size())) {
    return "output " + std::to_string(index + 1) + " is " +
           contrast(culprit(run, index, whole), culprit(whole, index, run));
  }
  if (run.close_reason == whole.close_reason) return std::nullopt;
  return "the channel is " + contrast(describe(run.close_reason), describe(whole.close_reason));
}

Decoded sort_by_kind(DecoderRun run) {
  Decoded decoded;
  for (auto& [kind, value] : run.outputs) {
    if (kind == Kind::error) {
      decoded.errors.push_back(value.get<Error>());
    } else if (kind == Kind::event) {
      decoded.events.push_back(std::move(value));
    } else if (kind == Kind::message || value.payload_size() > 0) {
      decoded.messages.push_back(std::move(value));
    }
  }
  return decoded;
}

}  // namespace

std::vector<std::string> Decoded::texts() const {
  std::vector<std::string> all;
  for (const Message& message : messages) {
    if (const auto* bytes = message.get_if<Bytes>()) all.emplace_back(bytes->view());
  }
  return all;
}

std::string Decoded::joined() const {
  std::string all;
  for (const Message& message : messages) {
    if (const auto* bytes = message.get_if<Bytes>()) all += bytes->view();
  }
  return all;
}

Result<Decoded> detail::verify_decoder(const Initializer& initializer, std::string_view input,
                                       const VerifyOptions& options, Comparers comparers) {
  DecoderRun whole = run_decoder(initializer, input, {}, options);
  for (const auto& [kind, value] : whole.outputs) {
    if (kind != Kind::message || compare(value, value, comparers).has_value()) continue;
    return failure({Errc::invalid_argument, "cannot compare messages of type " + value.type_name() +
                                                "; list it, as in verify_decoder<" +
                                                value.type_name() + ">(...)"});
  }
  for (const Feeding& feeding : plan_feedings(input.size(), options)) {
    const DecoderRun run = run_decoder(initializer, input, feeding, options);
    if (const auto difference = first_difference(run, whole, comparers)) {
      return failure({Errc::decoder_error, describe(feeding, input.size()) + ": " + *difference});
    }
  }
  return sort_by_kind(std::move(whole));
}

}  // namespace seine
