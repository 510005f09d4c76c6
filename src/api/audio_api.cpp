#include "api/audio_api.h"

#include "api/boundary.h"

using namespace harken;

namespace {

ByteSource bytes_of(const harken_audio_options& given, const std::string& name) {
  if (given.path != nullptr) return bytes_of_file(path_from_utf8(given.path));
  if (given.read == nullptr) {
    if (given.size > 0) required(given.bytes, "bytes");
    return bytes_of_memory({static_cast<const std::byte*>(given.bytes), given.size}, name);
  }
  const auto reader = [given, name](std::span<std::byte> buffer) {
    const int64_t count = given.read(given.user_data, buffer.data(), buffer.size());
    if (count < 0 || count > std::ssize(buffer)) {
      fail(ErrorCode::kFile, "cannot read ", name, ": the stream reported a failure");
    }
    return static_cast<size_t>(count);
  };
  return bytes_of_pipe(reader, name);
}

void open_samples(harken_audio& audio, const harken_audio_options& given) {
  if (given.size > 0) required(given.samples, "samples");
  const std::span samples(given.samples, given.size);
  if (given.sample_rate == kSampleRate && given.channels == 1) {
    audio.samples = samples;
    return;
  }
  int channel = audio.is_split ? 1 : 0;
  do {
    audio.sides.push_back(open_audio_samples(samples, given.sample_rate, given.channels, channel));
  } while (audio.is_split && ++channel <= given.channels);
}

std::unique_ptr<harken_audio> open(const harken_audio_options& given, bool has_samples) {
  const int kinds = (given.path != nullptr ? 1 : 0) + (given.bytes != nullptr ? 1 : 0) +
                    (given.read != nullptr ? 1 : 0) + (has_samples ? 1 : 0);
  if (kinds > 1) fail(ErrorCode::kInvalidArgument, "set only one of path, bytes, read and samples");
  if (given.track < 0 || (has_samples && given.track > 1)) {
    fail(ErrorCode::kInvalidArgument, "there is no sound track ", given.track,
         "; they count from 1");
  }
  auto audio = std::make_unique<harken_audio>();
  audio->is_split = given.split_channels != 0;
  audio->name = text_or(given.name, given.path != nullptr   ? given.path
                                    : given.read != nullptr ? "the audio stream"
                                    : has_samples           ? "the samples"
                                                            : "the audio in memory");
  if (has_samples) {
    open_samples(*audio, given);
  } else {
    audio->sides =
        open_audio(bytes_of(given, audio->name), {given.track, audio->is_split}, audio->observer);
  }
  if (audio->is_split && audio->sides.size() < 2) {
    audio->observer.log(LogLevel::kWarning, '"', audio->name,
                        "\" has only one channel, so there are no sides to tell apart");
  }
  return audio;
}

}  // namespace

harken_status harken_audio_open(const harken_audio_options* options, harken_audio** out) {
  return create(out, [&] {
    const harken_audio_options given = complete(required(options, "options"));
    return open(given, given.samples != nullptr || given.sample_rate != 0);
  });
}

harken_status harken_audio_open_file(const char* path, harken_audio** out) {
  return create(out, [&] { return open({.path = required(path, "path")}, false); });
}

harken_status harken_audio_open_bytes(const void* bytes, size_t size, const char* name,
                                      harken_audio** out) {
  return create(out, [&] { return open({.bytes = bytes, .size = size, .name = name}, false); });
}

harken_status harken_audio_open_stream(harken_read_callback read, void* user_data, const char* name,
                                       harken_audio** out) {
  return create(out, [&] {
    return open({.read = required(read, "read"), .user_data = user_data, .name = name}, false);
  });
}

harken_status harken_audio_open_samples(const float* samples, size_t count, int32_t sample_rate,
                                        int32_t channels, harken_audio** out) {
  return create(out, [&] {
    return open(
        {.samples = samples, .size = count, .sample_rate = sample_rate, .channels = channels},
        true);
  });
}

harken_status harken_audio_read(harken_audio* audio, float* samples, size_t capacity,
                                size_t* count) {
  return guarded([&] {
    *required(count, "count") = 0;
    const std::span out(required(samples, "samples"), capacity);
    if (required(audio, "audio")->sides.size() > 1) {
      fail(ErrorCode::kInvalidArgument, "split channels can be transcribed, but not read");
    }
    if (!audio->sides.empty()) {
      *count = audio->sides[0]->read(out);
    } else {
      *count = std::min(capacity, audio->samples.size());
      std::ranges::copy(audio->samples.first(*count), out.begin());
      audio->samples = audio->samples.subspan(*count);
    }
  });
}

harken_status harken_audio_status(const harken_audio* audio) {
  return guarded([&] {
    if (required(audio, "audio")->failure) std::rethrow_exception(audio->failure);
  });
}

void harken_audio_free(harken_audio* audio) { delete audio; }
