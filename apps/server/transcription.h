// One request to /v1/audio/transcriptions or /v1/audio/translations.
#pragma once

#include "server/context.h"

namespace harken::server {

// Blocks until it has answered, with `headers` added, or the client has left. Returns the status
// that tells how it went, even if a stream had begun with another.
int transcribe_upload(Context& context, Request request, bool is_translation, Headers headers,
                      Exchange& exchange);

}  // namespace harken::server
