#include "text/formats.h"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <iomanip>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json_writing.h"
#include "text/unicode.h"

namespace harken {
namespace {

using Json = nlohmann::ordered_json;

bool has_channels(const Transcript& transcript) {
  return std::ranges::any_of(transcript.segments, [](const Segment& s) { return s.channel != 0; });
}

std::string as_txt(const Transcript& transcript, const CueOptions& /*options*/) {
  if (!has_channels(transcript)) return transcript.text.empty() ? "" : transcript.text + "\n";
  std::string text;
  for (const Segment& segment : transcript.segments) {
    text += channel_label(segment.channel) + clean_text(segment.text) + "\n";
  }
  return text;
}

Json segment_json(const Segment& segment) {
  Json json = {{"start", rounded(segment.start_seconds)},
               {"end", rounded(segment.end_seconds)},
               {"text", segment.text},
               {"language", OrNull{segment.language}},
               {"emotion", OrNull{segment.emotion}},
               {"event", OrNull{segment.event}}};
  if (segment.channel != 0) json["channel"] = segment.channel;
  Json& words = json["words"] = Json::array();
  for (const Word& word : segment.words) {
    words.push_back({{"word", word.text},
                     {"start", rounded(word.start_seconds)},
                     {"end", rounded(word.end_seconds)},
                     {"probability", rounded(word.probability)}});
  }
  return json;
}

// A segment at a time, since a tree of every word would take ten times the memory of its text.
std::string as_json(const Transcript& transcript, const CueOptions& /*options*/) {
  std::string text = dump(Json{{"text", transcript.text},
                               {"model", OrNull{transcript.model}},
                               {"device", transcript.device},
                               {"language", OrNull{transcript.language}},
                               {"duration", rounded(transcript.duration_seconds)}});
  text.pop_back();
  text += R"(,"segments":[)";
  for (const Segment& segment : transcript.segments) {
    if (!text.ends_with('[')) text += ',';
    text += dump(segment_json(segment));
  }
  text += "]}\n";
  return text;
}

constexpr std::string_view kJoiner = "\u2060";  // invisible

// FFmpeg and the players that use it turn subtitles into ASS, where braces hide what they hold and
// \N is a line break.
std::string safe_in_ass(char c) {
  if (c == '{' || c == '}') return c == '{' ? "｛" : "｝";
  return c == '\\' ? c + std::string(kJoiner) : std::string(1, c);
}

// SubRip has no escapes, so the joiner breaks up whatever a player could take for a tag, an entity
// or a line of times.
std::string escape_srt(std::string_view line) {
  constexpr std::string_view kNameCharacters =
      "#0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  std::string escaped;
  for (size_t i = 0; i < line.size(); ++i) {
    const std::string_view rest = line.substr(i);
    const size_t name_end = rest.starts_with('&') ? rest.find_first_not_of(kNameCharacters, 1) : 0;
    const bool entity = name_end < rest.size() && name_end > 1 && rest[name_end] == ';';
    escaped += safe_in_ass(rest[0]);
    if (entity || rest.starts_with("->") || rest.starts_with('<')) escaped += kJoiner;
  }
  return escaped;
}

std::string escape_vtt(std::string_view line) {
  std::string escaped;
  for (const char c : line) {
    escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : safe_in_ass(c);
  }
  return escaped;
}

std::string clock_time(int64_t ms, char decimal_mark) {
  std::array<char, 48> text;
  std::snprintf(text.data(), text.size(), "%02" PRId64 ":%02" PRId64 ":%02" PRId64 "%c%03" PRId64,
                ms / 3600000, ms / 60000 % 60, ms / 1000 % 60, decimal_mark, ms % 1000);
  return text.data();
}

std::string cue_block(const Cue& cue, char decimal_mark, std::string (*escape)(std::string_view)) {
  std::string block = clock_time(cue.start_ms, decimal_mark) + " --> " +
                      clock_time(cue.end_ms, decimal_mark) + "\n";
  for (const std::string& line : cue.lines) block += escape(line) + "\n";
  return block + "\n";
}

std::string as_srt(const Transcript& transcript, const CueOptions& options) {
  std::string text;
  int number = 0;
  for (const Cue& cue : make_cues(transcript, options)) {
    text += std::to_string(++number) + "\n" + cue_block(cue, ',', escape_srt);
  }
  return text;
}

std::string as_vtt(const Transcript& transcript, const CueOptions& options) {
  std::string text = "WEBVTT\n\n";
  for (const Cue& cue : make_cues(transcript, options)) text += cue_block(cue, '.', escape_vtt);
  return text;
}

// A spreadsheet runs a cell that begins like a formula, and takes a leading quote as its own.
std::string tsv_cell(std::string_view raw) {
  std::string text = clean_text(raw);
  if (text.find_first_of("=+-@") == 0) return "'" + text;
  if (!text.starts_with('"')) return text;
  std::ostringstream quoted;
  quoted << std::quoted(text, '"', '"');
  return quoted.str();
}

std::string as_tsv(const Transcript& transcript, const CueOptions& /*options*/) {
  const bool channels = has_channels(transcript);
  std::string text = channels ? "start\tend\ttext\tchannel\n" : "start\tend\ttext\n";
  for (const Segment& segment : transcript.segments) {
    text += concat(to_milliseconds(segment.start_seconds), "\t",
                   to_milliseconds(segment.end_seconds), "\t", tsv_cell(segment.text));
    text += channels ? concat("\t", segment.channel, "\n") : "\n";
  }
  return text;
}

struct Format {
  std::string_view name;
  std::string (*write)(const Transcript&, const CueOptions&);
};
constexpr std::array<Format, 5> kFormats = {
    {{"txt", as_txt}, {"json", as_json}, {"srt", as_srt}, {"vtt", as_vtt}, {"tsv", as_tsv}}};

const Format& find_format(std::string_view name) {
  const auto* format = std::ranges::find(kFormats, name, &Format::name);
  if (format == kFormats.end()) {
    fail(ErrorCode::kInvalidArgument, "there is no format \"", name,
         "\". Use txt, json, srt, vtt or tsv.");
  }
  return *format;
}

}  // namespace

void check_format(std::string_view format) { find_format(format); }

std::string format_transcript(const Transcript& transcript, std::string_view format,
                              const CueOptions& cue_options) {
  return find_format(format).write(transcript, cue_options);
}

}  // namespace harken
