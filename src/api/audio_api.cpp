#include "api/audio_api.h"

#include "api/boundary.h"

using namespace harken;

namespace {

// `open` sets the source or the samples.
template <class Open>
harken_status open_audio(harken_audio** out, const char* name, const char* otherwise, Open open) {
  return create(out, [&] {
    auto audio = std::make_unique<harken_audio>();
    audio->name = text_or(name, otherwise);
    open(*audio);
    return audio;
  });
}

}  // namespace

harken_status harken_audio_open_file(const char* path, harken_audio** out) {
  return open_audio(out, path, "", [&](harken_audio& audio) {
    audio.source = open_audio_file(path_from_utf8(required(path, "path")), audio.observer);
  });
}

harken_status harken_audio_open_bytes(const void* bytes, size_t size, const char* name,
                                      harken_audio** out) {
  return open_audio(out, name, "the audio in memory", [&](harken_audio& audio) {
    if (size > 0) required(bytes, "bytes");
    audio.source =
        open_audio_bytes({static_cast<const std::byte*>(bytes), size}, audio.name, audio.observer);
  });
}

harken_status harken_audio_open_stream(harken_read_callback read, void* user_data, const char* name,
                                       harken_audio** out) {
  return open_audio(out, name, "the audio stream", [&](harken_audio& audio) {
    const auto reader = [read = required(read, "read"), user_data,
                         &audio](std::span<std::byte> buffer) {
      const int64_t count = read(user_data, buffer.data(), buffer.size());
      if (count < 0 || count > std::ssize(buffer)) {
        fail(ErrorCode::kFile, "cannot read ", audio.name, ": the stream reported a failure");
      }
      return static_cast<size_t>(count);
    };
    audio.source = open_audio_stream(reader, audio.name, audio.observer);
  });
}

harken_status harken_audio_open_samples(const float* samples, size_t count, int32_t sample_rate,
                                        int32_t channels, harken_audio** out) {
  return open_audio(out, nullptr, "the samples", [&](harken_audio& audio) {
    if (count > 0) required(samples, "samples");
    if (sample_rate == kSampleRate && channels == 1) {
      audio.samples = {samples, count};
    } else {
      audio.source = open_audio_samples({samples, count}, sample_rate, channels);
    }
  });
}

harken_status harken_audio_read(harken_audio* audio, float* samples, size_t capacity,
                                size_t* count) {
  return guarded([&] {
    *required(count, "count") = 0;
    const std::span out(required(samples, "samples"), capacity);
    if (required(audio, "audio")->source) {
      *count = audio->source->read(out);
    } else {
      *count = std::min(capacity, audio->samples.size());
      std::ranges::copy(audio->samples.first(*count), out.begin());
      audio->samples = audio->samples.subspan(*count);
    }
  });
}

void harken_audio_free(harken_audio* audio) { delete audio; }
