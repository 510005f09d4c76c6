#include "models/token_head.h"

#include <algorithm>
#include <cmath>

#include "audio/power.h"
#include "text/ctc.h"
#include "text/hotwords.h"

namespace harken {
namespace {

// The rows are independent, so every token of the rarer spelling pays the odds against it. At
// four to one, 攻势 needs 3.0 to replace 公式, and "knight" 4.3 to replace "night".
constexpr HotwordBonus kHotwordBonus = {.letter = 1, .syllable = 2.5F, .most = 8};

}  // namespace

std::vector<std::string_view> read_pieces(const Gguf& file, const std::string& keys,
                                          const std::string& head) {
  const int size = file.integer(keys + "vocab_size", TopTokens::kCapacity, 1 << 20);
  file.tensors().get(head + ".bias", {size});  // so that a false size allocates nothing
  if (!file.contains(keys + "vocab")) return std::vector<std::string_view>(size);
  const std::vector<std::string_view>& pieces = file.texts(keys + "vocab");
  if (pieces.size() != size) {
    refuse_model(file.path(), "its vocabulary has ", pieces.size(), " pieces instead of ", size,
                 ". ", kDamagedRemedy);
  }
  return pieces;
}

std::optional<std::vector<int>> best_ids(Task& task, std::span<const TopTokens> rows) {
  std::vector<int> ids;
  for (const TopTokens& row : rows) {
    if (!std::isfinite(row.log_sum_exp)) {
      task.error = non_finite_error();
      return std::nullopt;
    }
    ids.push_back(row.ids[0]);
  }
  return ids;
}

float probability_of(int id, const TopTokens& row) {
  return std::exp(row.logits[std::ranges::find(row.ids, id) - row.ids] - row.log_sum_exp);
}

// Over music, these models write a few scattered tokens that they are not sure of.
Judgement judge_tokens(const Task& task, std::span<const TopTokens> rows,
                       std::span<const int> token_rows) {
  constexpr size_t kFewTokens = 7;
  constexpr float kSure = 0.9F;
  constexpr float kUnsure = 0.7F;
  const size_t count = token_rows.size();
  float probability = 0;
  for (const int row : token_rows) {
    probability += probability_of(rows[row].ids[0], rows[row]) / static_cast<float>(count);
  }
  if (probability >= kSure) return {Verdict::kSpeech, probability};
  const bool sparse = !task.request.from_features && count * kSampleRate < task.samples.size() &&
                      count < loud_seconds(task.samples);
  if (sparse && probability < kUnsure) return {Verdict::kNoSpeech, probability};
  return {sparse || count <= kFewTokens ? Verdict::kLikely : Verdict::kSpeech, probability};
}

int TokenHead::language_of(const Task& task) const {
  return static_cast<int>(std::ranges::find(languages_, task.request.language) -
                          languages_.begin());
}

TokenHead::Plan TokenHead::plan(std::span<Task* const> tasks, const Workspace& workspace) {
  bool searches = false;
  for (const Task* task : tasks) {
    searches |= task->request.hotwords != nullptr;
    const int language = language_of(*task);
    if (language == languages_.size() || masks_[language]) continue;
    const std::vector<uint8_t> allowed = allowed_in(pieces_, task->request.language);
    Buffer memory = ops_.allocate(allowed.size());
    ops_.upload(memory.get(), std::as_bytes(std::span(allowed)));
    ops_.download({}, nullptr);  // the other lanes would not wait for it
    masks_[language] = std::move(memory);
  }
  return {language_of(*tasks.front()), searches || workspace.tapped() ? TopTokens::kCapacity : 1};
}

void TokenHead::score(TopTokens* top, Matrix x, Plan plan, const Workspace& workspace) const {
  ops_.top_tokens(top, x, layer_, mask(plan.language), plan.count);
  constexpr int kWords = sizeof(TopTokens) / sizeof(float);
  workspace.tap("top_tokens", {top, x.rows, kWords, kWords});
}

// The head is a twentieth of the work at most, so this costs less than a batch for each language.
void TokenHead::score_other_languages(TopTokens* top, Matrix x, Plan plan,
                                      std::span<Task* const> tasks,
                                      std::span<const Span> rows) const {
  for (size_t i = 0; i < tasks.size(); ++i) {
    const int language = language_of(*tasks[i]);
    if (language == plan.language || rows[i].length == 0) continue;
    ops_.top_tokens(top + rows[i].start, x.slice_rows(rows[i].start, rows[i].length), layer_,
                    mask(language), plan.count);
  }
}

const HotwordTable& TokenHead::table(const Hotwords& hotwords,
                                     const std::function<std::string(int)>& spelling) {
  if (!hotword_vocabulary_) {
    std::vector<std::string> spellings(pieces_.size());
    for (int id = 0; id < spellings.size(); ++id) spellings[id] = spelling(id);
    hotword_vocabulary_.emplace(spellings, kHotwordBonus);
  }
  return hotwords.table(*hotword_vocabulary_);
}

}  // namespace harken
