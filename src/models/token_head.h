// The last layer of SenseVoice and of Paraformer: each row's best tokens in its task's language.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "models/workspace.h"
#include "text/hotword_table.h"
#include "weights/gguf.h"

namespace harken {

// The vocabulary in the file's settings that begin with `keys`, for the layer named `head`. Early
// exports have none, and get empty pieces. Throws kBadModel.
std::vector<std::string_view> read_pieces(const Gguf& file, const std::string& keys,
                                          const std::string& head);

// Sets the task's error, and gives nothing, if a row is not finite.
std::optional<std::vector<int>> best_ids(Task& task, std::span<const TopTokens> rows);

// `id` is one of the row's best.
float probability_of(int id, const TopTokens& row);

struct Judgement {
  Verdict verdict;
  float probability;  // the tokens' mean
};

// Whether the best tokens of `token_rows`, which are those with text, are those of speech.
Judgement judge_tokens(const Task& task, std::span<const TopTokens> rows,
                       std::span<const int> token_rows);

// A runner's lanes share one. One thread uses it, and it must not outlive what it is given.
class TokenHead {
 public:
  TokenHead(Ops& ops, const Linear& layer, std::span<const std::string> pieces,
            std::span<const std::string> languages)
      : ops_(ops),
        layer_(layer),
        pieces_(pieces),
        languages_(languages),
        masks_(languages.size() + 1) {}

  // Both fields belong in the key of a replay that holds score().
  struct Plan {
    int language;  // among the languages, or past their end for any
    int count;     // of tokens to keep for each row
  };

  // Not inside a replay, since a language's first use uploads its mask.
  Plan plan(std::span<Task* const> tasks, const Workspace& workspace);
  // `x` has been through the layer's norm.
  void score(TopTokens* top, Matrix x, Plan plan, const Workspace& workspace) const;
  // After the replay: scores again the `rows` of those tasks whose language is not the plan's.
  void score_other_languages(TopTokens* top, Matrix x, Plan plan, std::span<Task* const> tasks,
                             std::span<const Span> rows) const;

  // `spelling` gives what an id adds to the text, and is the same in every call.
  const HotwordTable& table(const Hotwords& hotwords,
                            const std::function<std::string(int id)>& spelling);

 private:
  int language_of(const Task& task) const;
  const uint8_t* mask(int language) const { return static_cast<uint8_t*>(masks_[language].get()); }

  Ops& ops_;
  const Linear& layer_;
  std::span<const std::string> pieces_;
  std::span<const std::string> languages_;
  std::vector<Buffer> masks_;  // the last stays null
  std::optional<HotwordVocabulary> hotword_vocabulary_;
};

}  // namespace harken
