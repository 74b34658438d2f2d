#pragma once

/// All of `seine::core`.

#include "seine/base/address.hpp"
#include "seine/base/endpoint.hpp"
#include "seine/base/error.hpp"
#include "seine/base/log.hpp"
#include "seine/bootstrap/bootstrap.hpp"
#include "seine/bootstrap/server_bootstrap.hpp"
#include "seine/bootstrap/socket_activation.hpp"
#include "seine/buffer/buffer.hpp"
#include "seine/buffer/byte_queue.hpp"
#include "seine/channel/channel_driver.hpp"
#include "seine/channel/events.hpp"
#include "seine/channel/file_region.hpp"
#include "seine/channel/pipeline.hpp"
#include "seine/codec/decoder.hpp"
#include "seine/codec/length_field.hpp"
#include "seine/handler/idle_state.hpp"
#include "seine/handler/timeout.hpp"
#include "seine/loop/event_loop_group.hpp"
#include "seine/loop/manual_loop.hpp"
#include "seine/loop/timer.hpp"
