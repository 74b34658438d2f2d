#include "seine/http/static_files.hpp"

#include <algorithm>

#include "ascii.hpp"
#include "file_response.hpp"
#include "file_root.hpp"
#include "media_types.hpp"
#include "percent.hpp"
#include "scan.hpp"
#include "seine/base/text.hpp"
#include "seine/http/url.hpp"

namespace seine::http {
namespace {

using detail::OpenFile;
using detail::take_part;

[[noreturn]] void refuse_option(std::string_view name, std::string_view value,
                                std::string_view rule) {
  Error(Errc::invalid_option,
        "option " + std::string(name) + " is " + quote(value) + ", but must " + std::string(rule))
      .raise();
}

void check_field_value(std::string_view option, std::string_view value) {
  if (detail::find_control(value) < value.size()) {
    refuse_option(option, value, "have no control character");
  }
}

/// Whether `name` can only mean an entry of the folder that it is looked up in, on any system.
bool is_plain_name(std::string_view name) noexcept {
  return name != "." && name != ".." && !name.contains('/') && !name.contains('\\') &&
         !name.contains('\0');
}

/// `options`, checked. The prefix is as a client writes it and has no slash at its end, and the
/// extensions are in lower case and have no dot.
StaticFilesOptions settle(StaticFilesOptions options) {
  std::string& prefix = options.prefix;
  if (!prefix.starts_with('/') || prefix.contains("//") || prefix.contains('?')) {
    refuse_option("prefix", prefix, "be a path such as /files");
  }
  if (prefix.ends_with('/')) prefix.pop_back();
  prefix = detail::complete_encoding(prefix, detail::target_punctuation);
  if (!is_plain_name(options.index)) refuse_option("index", options.index, "be a file's name");
  check_field_value("cache_control", options.cache_control);
  for (const auto& [extension, type] : std::exchange(options.content_types, {})) {
    check_field_value("content_types", type);
    options.content_types[to_lower(extension).substr(extension.starts_with('.') ? 1 : 0)] = type;
  }
  return options;
}

Response response_to(const Error& error) {
  using std::errc;
  const auto is_among = [&](std::initializer_list<errc> codes) {
    return std::ranges::any_of(codes, [&](errc code) { return error == code; });
  };
  // A link that leads out is `cross_device_link`, and must tell nothing of what is there.
  if (is_among({errc::no_such_file_or_directory, errc::not_a_directory, errc::is_a_directory,
                errc::filename_too_long, errc::too_many_symbolic_link_levels,
                errc::cross_device_link, errc::no_such_device, errc::no_such_device_or_address})) {
    return status_response(404);
  }
  if (is_among({errc::permission_denied, errc::operation_not_permitted})) {
    return status_response(403);
  }
  if (error == Errc::malformed_input) return status_response(400, error.message());
  const bool may_pass = error == Errc::rejected ||
                        is_among({errc::too_many_files_open, errc::too_many_files_open_in_system,
                                  errc::not_enough_memory, errc::resource_unavailable_try_again});
  return status_response(may_pass ? 503 : 500, Error(error.code()).message());
}

}  // namespace

class detail::FileSite {
 public:
  FileSite(const std::string& folder, const StaticFilesOptions& options)
      : options_(settle(options)), root_(folder) {}

  [[nodiscard]] std::string_view prefix() const noexcept { return options_.prefix; }
  [[nodiscard]] const FileRoot& root() const noexcept { return root_; }

  /// The file for a path under the prefix, relative to the root.
  [[nodiscard]] Result<std::string> locate(std::string_view path) const {
    std::string_view rest = path.substr(std::min(prefix().size() + 1, path.size()));
    std::string file = ".";
    while (!rest.empty()) {
      const Result<std::string> name = percent_decode(take_part(rest, '/'));
      if (!name) return name;
      if (!is_plain_name(*name)) {
        return failure({Errc::malformed_input, quote(*name) + " cannot be a part of a path"});
      }
      // Without empty names, no redirect can start with `//` and so name another host.
      if (name->empty() || (name->starts_with('.') && !options_.serve_dot_files)) {
        return failure(std::errc::no_such_file_or_directory);
      }
      file.append("/").append(*name);
    }
    if (path.ends_with('/')) file.append("/").append(options_.index);
    return file;
  }

  void reply(Context& ctx, const RequestHead& request, std::string_view name,
             const Result<OpenFile>& file) const {
    if (file) return send_file(ctx, request, *file, content_type(name), options_);
    if (file.error() != std::errc::is_a_directory || request.path().ends_with('/') ||
        options_.index.empty()) {
      return ctx.write(response_to(file.error()));
    }
    std::string location = std::string(request.path()) + '/';
    if (!request.query().empty()) location.append("?").append(request.query());
    Response redirect = status_response(301);
    redirect.head.headers.add("Location", complete_encoding(location, target_punctuation));
    ctx.write(std::move(redirect));
  }

 private:
  [[nodiscard]] std::string_view content_type(std::string_view name) const {
    const std::size_t mark = name.find_last_of("./");
    const std::string extension = name[mark] == '.' ? to_lower(name.substr(mark + 1)) : "";
    const auto own = options_.content_types.find(extension);
    return own != options_.content_types.end() ? own->second : media_type_of(extension);
  }

  StaticFilesOptions options_;
  FileRoot root_;
};

StaticFiles::StaticFiles(const std::string& root, const StaticFilesOptions& options)
    : site_(std::make_shared<const detail::FileSite>(root, options)) {}

StaticFileHandler::StaticFileHandler(StaticFiles files) noexcept
    : site_(std::move(files.site_)), prefix_(site_->prefix()) {}

bool StaticFileHandler::covers_path(std::string_view path) const noexcept {
  return path.starts_with('/') && path.starts_with(prefix_) &&
         (path.size() == prefix_.size() || path[prefix_.size()] == '/');
}

void StaticFileHandler::read_on(Context& ctx) {
  // Whoever asked for that read is still waiting for a message.
  if (!ctx.channel().auto_read()) ctx.read();
}

void StaticFileHandler::answer(Context& ctx, const RequestHead& head) {
  read_on(ctx);
  if (head.method != "GET" && head.method != "HEAD") {
    Response refusal = status_response(405);
    refusal.head.headers.add("Allow", "GET, HEAD");
    return ctx.write(std::move(refusal));
  }
  const Result<std::string> name = site_->locate(head.path());
  if (!name) return ctx.write(response_to(name.error()));
  if (const auto file = site_->root().open_if_cached(*name)) {
    return site_->reply(ctx, head, *name, *file);
  }
  ctx.offload([site = site_, name = *name] { return site->root().open(name); },
              [this, &ctx, head, name = *name, hold = ctx.hold_open()](Result<OpenFile> file) {
                if (!ctx.is_closing()) site_->reply(ctx, head, name, file);
              });
}

}  // namespace seine::http
