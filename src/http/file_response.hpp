#pragma once

#include <string_view>

#include "file_root.hpp"
#include "seine/http/static_files.hpp"

namespace seine::http::detail {

/// Writes the whole answer to a GET or a HEAD for `file`, by the request's conditions and ranges.
void send_file(Context& ctx, const RequestHead& request, const OpenFile& file,
               std::string_view content_type, const StaticFilesOptions& options);

}  // namespace seine::http::detail
