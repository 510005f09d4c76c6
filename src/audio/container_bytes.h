// The few facts about a container that FFmpeg does not tell, read from its first or last bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace harken {

// Whether an index or tags must be read from the end, as in CAF and most MP4 files.
bool needs_seeking(std::string_view head);

struct WavExtent {
  // Where the header says that the sound ends. A program that writes to a pipe cannot know, and
  // leaves a placeholder.
  std::optional<int64_t> data_end;
  bool bytes_follow = false;  // padding or other chunks, which are not sound
};

// `data_start` is the offset of the first sample.
WavExtent read_wav_extent(std::string_view head, int64_t data_start);

// FFmpeg allocates and clears as much as a WAV or AVI file's tags claim, gigabytes if they are
// damaged. This renames their lists, where those begin within the last `fresh` bytes of `tail`.
void hide_riff_tags(std::string_view head, std::string& tail, size_t fresh);

// The length of the ID3 or APE tag that `bytes` begin with; 0 if they begin with none.
int64_t mp3_tag_bytes(std::string_view bytes);

// Whether an Ogg, MPEG-TS, Matroska, AVI or Wave64 file of `size` bytes has lost its end.
bool ends_early(std::string_view head, std::string_view tail, int64_t size);

}  // namespace harken
