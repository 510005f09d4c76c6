// One session of OpenAI's Realtime transcription protocol.
#pragma once

#include "server/context.h"
#include "server/workers.h"

namespace harken::server {

// The session takes one of the workers until it is closed.
std::shared_ptr<Conversation> start_realtime(Context& context, Workers& workers, Request request,
                                             std::shared_ptr<WebSocket> socket);

}  // namespace harken::server
