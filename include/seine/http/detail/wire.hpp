#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "seine/buffer/buffer.hpp"
#include "seine/channel/context.hpp"
#include "seine/channel/file_region.hpp"
#include "seine/http/limits.hpp"
#include "seine/http/message.hpp"

/// HTTP/1.1's syntax and framing, which the two codecs share.
namespace seine::http::detail {

/// What `Reader` throws: the error, and the status with which a server answers.
struct BadMessage {
  int status;
  Error error;
};

/// What a head's fields say of its message.
struct Facts {
  std::uint64_t content_length = 0;
  /// The `Known` names that it has.
  std::uint32_t known = 0;
  bool says_close = false;
  bool says_keep_alive = false;
  bool expects_continue = false;
  bool expects_other = false;
  bool has_bad_host = false;
  bool ends_chunked = false;
  bool has_other_coding = false;
  /// HTTP/1.0.
  bool is_old = false;

  [[nodiscard]] bool closes() const noexcept { return says_close || (is_old && !says_keep_alive); }
  [[nodiscard]] Version version() const noexcept {
    return is_old ? Version::http_1_0 : Version::http_1_1;
  }
};

/// Parses messages as their bytes arrive. It consumes a head or a line only once that is whole, and
/// remembers how far it has looked, so its time is linear however the bytes come.
class Reader {
 public:
  /// Throws `Errc::invalid_option`.
  explicit Reader(const Limits& limits);

  /// Consumes the empty lines that some peers send between messages.
  void skip_empty_lines(Bytes& input);

  /// Each gives a head once that is whole. A request's body follows at once.
  std::optional<RequestHead> read_request(Bytes& input);
  std::optional<ResponseHead> read_response(Bytes& input);
  void begin_response_body(bool has_body);

  /// Of the last head, until the next one begins.
  [[nodiscard]] const Facts& facts() const noexcept { return facts_; }

  /// Gives the next piece of the body. If that is empty, it needs more input or `is_at_end`.
  Bytes read_body(Bytes& input);

  End take_end() noexcept { return {std::move(trailers_)}; }
  void expect_head() noexcept { step_ = Step::head; }

  [[nodiscard]] bool is_in_head() const noexcept { return step_ == Step::head && scanned_ > 0; }
  [[nodiscard]] bool is_in_body() const noexcept { return step_ != Step::head; }
  [[nodiscard]] bool is_at_end() const noexcept { return step_ == Step::end; }
  [[nodiscard]] bool ends_at_close() const noexcept { return step_ == Step::until_close; }

 private:
  enum class Step : std::uint8_t {
    head,
    sized,
    until_close,
    chunk_line,
    chunk_data,
    chunk_end,
    trailers,
    end,
  };
  enum class Part : std::uint8_t { start_line, fields, chunk_line };

  std::optional<std::string_view> next_line(std::string_view text, std::size_t limit, Part part);
  [[noreturn]] void refuse_length(Part part) const;
  std::optional<std::string_view> read_start_line(Bytes& input);
  void parse_request_line(std::string_view line);
  void parse_status_line(std::string_view line);
  void parse_version(std::string_view text);
  bool read_usual_request_line(std::string_view text);
  void begin_fields() noexcept;
  bool read_fields(std::string_view text);
  bool read_usual_fields(std::string_view text);
  bool read_any_fields(std::string_view text, std::size_t limit);
  void note_field(std::uint32_t name, std::string_view value);
  void note_rarer_field(std::uint32_t name, std::string_view value, bool is_repeated);
  Headers take_fields(Bytes& input);
  void begin_body(Step without_length);
  bool read_chunk_line(Bytes& input);
  bool read_chunk_end(Bytes& input);
  bool read_trailers(Bytes& input);
  void count_body(std::uint64_t size);

  Limits limits_;
  Facts facts_;
  Headers trailers_;
  /// Offsets in the unread input.
  std::size_t scanned_ = 0;
  std::size_t line_start_ = 0;
  std::size_t fields_start_ = 0;
  std::size_t field_count_ = 0;
  /// The size of the method, or the status.
  std::size_t first_word_ = 0;
  /// Of the body or the chunk.
  std::uint64_t left_ = 0;
  std::uint64_t body_size_ = 0;
  std::uint64_t extension_bytes_ = 0;
  Step step_ = Step::head;
  std::uint8_t empty_lines_ = 0;
  bool reads_responses_ = false;
};

enum class Framing : std::uint8_t {
  /// The head says nothing of a body.
  unstated,
  sized,
  chunked,
  until_close,
  /// What is written is dropped, as in a reply to HEAD.
  dropped,
};

struct BodyPlan {
  Framing framing = Framing::unstated;
  std::uint64_t length = 0;
};

/// What the fields of an outgoing head declare. Throws `Errc::invalid_argument` if that is unclear,
/// or does not fit `whole`, the body of a whole message.
BodyPlan declared_plan(const Headers& headers, const Bytes* whole);

/// Frames a body. A call that gives an error has written nothing and left `done` alone.
class Writer {
 public:
  [[nodiscard]] bool is_in_body() const noexcept { return plan_.framing != Framing::unstated; }
  [[nodiscard]] bool is_dropping() const noexcept { return plan_.framing == Framing::dropped; }

  /// Writes a head, and then the rest of `whole` if there is one, whose body fits `plan`. The
  /// definition is in `write_head.hpp`, with the meaning of `size` and `put`.
  template <class Put, class Head>
  void begin(Context& ctx, std::size_t size, Put put, const BodyPlan& plan, Whole<Head>* whole,
             Completion& done);

  Result<void> write(Context& ctx, Bytes piece, Completion& done);
  Result<void> write(Context& ctx, FileRegion piece, Completion& done);
  Result<void> end(Context& ctx, const Headers& trailers, Completion& done);

 private:
  /// Up to this size, a body is copied behind what frames it, which costs less than another write.
  static constexpr std::size_t max_joined = 768;

  /// A full channel may refuse a write and stay open. The peer would then take what follows for the
  /// missing part.
  static void close_if_refused(Context& ctx, Completion& done) {
    if (!ctx.is_writable()) watch_for_refusal(ctx, done);
  }
  static void watch_for_refusal(Context& ctx, Completion& done);

  void write_rest(Context& ctx, const BodyPlan& plan, Bytes& body, const Headers& trailers,
                  Completion& done);

  template <class Piece>
  Result<void> write_piece(Context& ctx, Piece piece, std::uint64_t size, Completion& done);

  /// Its length is what is still to come.
  BodyPlan plan_;
};

/// Closes a channel whose output has a gap.
void end_broken(Context& ctx);

/// Fails a write that leaves its message incomplete for good, and closes.
void fail_body(Context& ctx, Completion& done, const Error& error);

}  // namespace seine::http::detail
