#include "models/paraformer/text.h"

#include <algorithm>
#include <cmath>

#include "models/paraformer/cif.h"
#include "models/sanm_encoder.h"
#include "text/ctc_search.h"
#include "text/unicode.h"
#include "text/words.h"

namespace harken {
namespace {

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_han(char32_t c) { return writing_of(c) == Writing::kHan; }

struct Piece {
  explicit Piece(std::string_view piece) : runs_on(piece.size() > 2 && piece.ends_with("@@")) {
    const bool is_special = piece.size() > 2 && piece.starts_with('<') && piece.ends_with('>');
    if (!is_special) text = piece.substr(0, piece.size() - (runs_on ? 2 : 0));
    const char32_t first = text.empty() ? 0 : code_points(text).front();
    is_unspaced = is_han(first) || (first >= '0' && first <= '9') || first == '@';
    ends_word = !runs_on && !is_unspaced && (first == '\'' || is_word_character(first));
  }

  std::string_view text;
  bool runs_on;
  bool is_unspaced;  // takes no space after a Latin word
  bool ends_word;    // a Latin one
};

// By characters of Chinese against words of English.
std::string language_of(std::string_view text) {
  const std::u32string characters = code_points(text);
  const auto chinese = std::ranges::count_if(characters, is_han);
  return chinese > std::ranges::count(text, ' ') ? "zh" : "en";
}

// There is no tag for other sound, so a few tokens that are each more likely wrong count as that.
bool is_speech(const Task& task, std::span<const TopTokens> rows,
               std::span<const std::string> spellings) {
  std::vector<int> token_rows;
  for (int row = 0; row < spellings.size(); ++row) {
    if (!spellings[row].empty()) token_rows.push_back(row);
  }
  const auto [verdict, probability] = judge_tokens(task, rows, token_rows);
  return verdict == Verdict::kSpeech || (verdict == Verdict::kLikely && probability >= 0.5F);
}

std::vector<Word> time_words(std::span<const std::string> spellings, std::span<const int> ids,
                             std::span<const TopTokens> rows, std::span<const float> alphas,
                             int64_t length) {
  // The closing </s> is the firing that ends the last word.
  while (spellings.back().empty()) spellings = spellings.first(spellings.size() - 1);
  const std::vector<RowRange> ranges = locate_tokens(alphas, static_cast<int>(spellings.size()));
  const auto sample_at = [&](double row) {
    return std::clamp<int64_t>(std::llround(row * kRowSamples), 0, length);
  };
  std::vector<TimedToken> tokens;
  for (size_t i = 0; i < spellings.size(); ++i) {
    if (spellings[i].empty()) continue;
    tokens.push_back({spellings[i], sample_at(ranges[i].start), sample_at(ranges[i].end),
                      probability_of(ids[i], rows[i])});
  }
  return group_words(tokens);
}

}  // namespace

std::vector<std::string> spell_paraformer_pieces(std::span<const std::string_view> pieces) {
  std::vector<std::string> spellings(pieces.size());
  bool after_word = false;
  bool within_word = false;
  char* lone_letter = nullptr;  // if the word before was one
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Piece piece(pieces[i]);
    if (piece.text.empty()) continue;
    const bool is_lone_letter =
        !within_word && piece.ends_word && piece.text.size() == 1 && is_letter(piece.text[0]);
    const bool merges = is_lone_letter && lone_letter != nullptr;
    std::string& spelling = spellings[i];
    if (after_word && !piece.is_unspaced && !merges) spelling = " ";
    spelling += piece.text;
    if (merges) {
      for (char* letter : {lone_letter, &spelling.back()}) {
        if (*letter >= 'a') *letter -= 'a' - 'A';
      }
    }
    lone_letter = is_lone_letter ? &spelling.back() : nullptr;
    after_word = piece.ends_word;
    within_word = piece.runs_on;
  }
  return spellings;
}

void read_paraformer_rows(Task& task, std::span<const TopTokens> rows,
                          std::span<const float> alphas, std::span<const std::string> vocabulary,
                          TokenHead& head) {
  std::optional<std::vector<int>> best = best_ids(task, rows);
  if (!best) return;
  std::vector<int>& ids = *best;
  std::vector<std::string> spellings;
  std::string text;
  const auto spell = [&] {
    std::vector<std::string_view> pieces(ids.size());
    std::ranges::transform(ids, pieces.begin(),
                           [&](int id) -> std::string_view { return vocabulary[id]; });
    spellings = spell_paraformer_pieces(pieces);
    text.clear();
    for (const std::string& spelling : spellings) text += spelling;
    text = clean_text(text);
  };
  spell();
  // First, so that no hotword makes speech of noise.
  const bool has_speech = has_words(text) && is_speech(task, rows, spellings);
  if (has_speech && task.request.hotwords) {
    ids = search_rows(rows, head.table(*task.request.hotwords, [&](int id) {
      const Piece piece(vocabulary[id]);
      return concat(piece.text, piece.ends_word ? " " : "");
    }));
    spell();
  }

  Hearing& hearing = task.hearing;
  hearing.token_count = static_cast<int>(ids.size());
  if (task.request.list_tokens) {
    for (const int id : ids) hearing.tokens.push_back({id, vocabulary[id]});
  }
  if (!has_speech || !has_words(text)) return;
  hearing.verdict = Verdict::kSpeech;
  hearing.language = task.request.language.empty() ? language_of(text) : task.request.language;
  Passage& passage =
      hearing.passages.emplace_back(Passage{.end = sound_length(task), .text = text});
  if (task.request.word_times)
    passage.words = time_words(spellings, ids, rows, alphas, passage.end);
}

}  // namespace harken
