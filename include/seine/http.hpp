#pragma once

/// \file
/// All of `seine::http`, and of the libraries that it needs.

#include "seine/compress.hpp"
#include "seine/http/aggregator.hpp"
#include "seine/http/client_codec.hpp"
#include "seine/http/compression.hpp"
#include "seine/http/cookie.hpp"
#include "seine/http/date.hpp"
#include "seine/http/decompression.hpp"
#include "seine/http/headers.hpp"
#include "seine/http/limits.hpp"
#include "seine/http/message.hpp"
#include "seine/http/rules.hpp"
#include "seine/http/serve.hpp"
#include "seine/http/server_codec.hpp"
#include "seine/http/static_files.hpp"
#include "seine/http/text.hpp"
#include "seine/http/url.hpp"
#include "seine/tls.hpp"
