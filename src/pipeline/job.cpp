#include "pipeline/job.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "text/unicode.h"

namespace harken {
namespace {

constexpr int kVoters = 3;
constexpr size_t kMostHeldForVotes = 10;  // bounds the memory when an input opens with music
constexpr double kSecondsToChooseLive = 8;
constexpr int64_t kLongestLookahead = 600 * kSampleRate;
constexpr int64_t kUsualLongestPiece = 30 * kSampleRate;

// Whether it has too little speech for a model to be sure of its language.
bool is_short(const Piece& piece) { return piece.sound.size() < 2 * kSampleRate; }

Segment on_clock(Passage passage, const Piece& piece, const std::string& language) {
  const auto span_on_clock = [&](int64_t first, int64_t last) {
    const int64_t start = piece.start_on_clock(first);
    return std::pair(seconds(start), seconds(std::max(start, piece.end_on_clock(last))));
  };
  const auto [start, end] = span_on_clock(passage.start, passage.end);
  for (Word& word : passage.words) {
    std::tie(word.start_seconds, word.end_seconds) =
        span_on_clock(std::llround(word.start_seconds * kSampleRate),
                      std::llround(word.end_seconds * kSampleRate));
  }
  return {start,
          end,
          std::move(passage.text),
          language,
          std::move(passage.emotion),
          std::move(passage.event),
          std::move(passage.words)};
}

// A whole piece as one passage, which is empty if it had none.
Passage joined(std::vector<Passage> passages, const Piece& piece) {
  if (passages.empty()) return {.end = piece.sound.size()};
  Passage whole = std::move(passages.front());
  for (Passage& next : std::span(passages).subspan(1)) {
    const size_t seam = whole.text.size();
    append_sentence(whole.text, next.text);
    if (!next.words.empty()) next.words.front().space_before = whole.text[seam] == ' ';
    std::ranges::move(next.words, std::back_inserter(whole.words));
    whole.end = next.end;
  }
  return whole;
}

}  // namespace

Job::Job(Engine& engine, Scheduler::Client& client, SampleStream stream, Request request,
         const Observer& observer, Endpointer endpointer)
    : engine_(engine),
      observer_(observer),
      request_(std::move(request)),
      finder_(std::move(stream), engine.vad(),
              engine.named_model() != nullptr ? engine.named_model()->abilities.longest_piece
                                              : kUsualLongestPiece,
              endpointer),
      source_(client) {
  if (engine.named_model() != nullptr) use_model(*engine.named_model());
  if (!is_live()) ++engine.open_jobs();  // a live one holds little, and decodes nothing
}

Job::~Job() {
  if (!is_live()) --engine_.open_jobs();
}

const std::string& Job::likely_language() const {
  return request_.language.empty() ? last_language_ : request_.language;
}

void Job::use_model(const LoadedModel& model) {
  model_ = &model;
  // Live speech cannot wait for a vote, so there each utterance has a language of its own.
  const bool votes = model.abilities.shares_language && request_.language.empty() && !is_live();
  phase_ = votes ? Phase::kChoosingLanguage : Phase::kTranscribing;
}

bool Job::advance(std::deque<Segment>& segments) {
  const int open_jobs = engine_.open_jobs() + (is_live() ? 1 : 0);
  appetite_ = model_ != nullptr ? static_cast<int64_t>(model_->runner->appetite()) / open_jobs : 0;
  finder_.stream().set_helpers(engine_.decoding_helpers() / open_jobs);
  // Reading a slow source blocks for half a minute, so all that is in flight is delivered first.
  const bool is_slow = finder_.stream().is_slow();
  const bool is_busy =
      is_slow && std::ranges::any_of(slots_, [](const Slot& slot) {
        return !slot.ticket.done || (slot.second_opinion && !slot.second_opinion->done);
      });
  finder_.set_lookahead(is_slow ? 0 : std::min(2 * appetite_, kLongestLookahead));
  if (collect(segments)) return true;
  return !is_busy && feed();
}

bool Job::feed() {
  bool progressed = false;
  if (may_change_model_ && slots_.empty() && packer_.empty()) {
    may_change_model_ = false;
    phase_ = Phase::kNoModel;
  }
  for (bool has_read = false; has_room();) {
    // Partial text needs some model before the first utterance is over.
    const bool wants_partials = is_live() && model_ == nullptr && finder_.is_in_speech();
    if (phase_ == Phase::kNoModel && (!packer_.empty() || wants_partials)) {
      const char* risk =
          "the language is not checked, so give it unless it is zh, en, yue, ja or ko";
      model_ = choice_needs_listening(engine_, request_) ? find_listener(engine_, risk, observer_)
                                                         : nullptr;
      phase_ = Phase::kChoosingModel;
      if (model_ == nullptr) use_model(choose_model(engine_, request_, {}, observer_));
    }
    std::optional<Piece> piece;
    if (model_ != nullptr) {
      piece = is_live() ? packer_.take_one(model_->abilities)
                        : packer_.take(model_->abilities, finder_.finished());
    }
    if (piece) {
      Slot& slot = slots_.emplace_back();
      slot.piece = std::move(*piece);
      samples_in_flight_ += slot.piece.sound.size();
      submit(slot);
    } else {
      std::vector<Speech> speech;
      if (has_read || finder_.finished() || !finder_.advance(source_, speech)) break;
      for (Speech& clip : speech) {
        if (on_speech) on_speech(clip);
        packer_.add(std::move(clip));
      }
      has_read = true;
    }
    progressed = true;
  }
  return progressed;
}

bool Job::has_room() const {
  if (phase_ == Phase::kNoModel) return true;
  if (phase_ != Phase::kTranscribing) {
    if (is_live()) return slots_.empty();
    return possible_voters() < kVoters && slots_.size() < kMostHeldForVotes;
  }
  // Enough for the batch that runs and for the next.
  return awaits_neighbours_ || slots_.size() < 2 || samples_in_flight_ < 2 * appetite_;
}

void Job::submit(Slot& slot) {
  static_cast<Task&>(slot.ticket) = {.samples = slot.piece.sound.samples, .request = request_};
  slot.ticket.request.listen_only = phase_ == Phase::kChoosingModel;
  slot.second_opinion.reset();
  source_.stage(*model_->runner, slot.ticket);
}

// Returns whether the slot has its final verdict, and asks for a second opinion if it needs one.
bool Job::settle(Slot& slot) {
  for (const Ticket* ticket : {&slot.ticket, slot.second_opinion.get()}) {
    if (ticket == nullptr) continue;
    if (!ticket->done) return false;
    if (ticket->error) std::rethrow_exception(ticket->error);
  }
  Verdict& verdict = slot.ticket.hearing.verdict;
  if (verdict == Verdict::kSpeech || verdict == Verdict::kNoSpeech) return true;
  const auto decide = [&](bool is_speech) {
    verdict = is_speech ? Verdict::kSpeech : Verdict::kNoSpeech;
    return true;
  };
  if (slot.second_opinion)
    return decide(slot.second_opinion->hearing.verdict != Verdict::kNoSpeech);

  // Whoever names a model expects no other to be downloaded, unless there is real need.
  const bool likely = verdict == Verdict::kLikely;
  if (likely && engine_.named_model() != nullptr) return decide(true);
  const LoadedModel* judge =
      find_listener(engine_, "doubtful sounds get no second opinion", observer_);
  if (judge == nullptr || judge == model_) return decide(likely || engine_.vad() != nullptr);
  slot.second_opinion = std::make_unique<Ticket>();
  slot.second_opinion->samples = slot.piece.sound.samples;
  slot.second_opinion->request.listen_only = true;
  source_.stage(*judge->runner, *slot.second_opinion);
  return false;
}

// The language that a short piece should have, once the speech around it has been heard.
std::optional<std::string> Job::language_around(const Slot& slot) {
  const std::string& own = slot.ticket.hearing.language;
  if (own == last_language_ && !own.empty()) return own;
  if (is_live()) return last_language_.empty() ? own : last_language_;
  const int64_t horizon = slot.piece.parts.back().end + 30 * kSampleRate;
  const bool has_all = packer_.empty() && (finder_.finished() || finder_.position() >= horizon);
  awaits_neighbours_ = !has_all && slots_.back().piece.parts.front().start < horizon;

  LanguageShares among_short = short_languages_;
  for (Slot& other : slots_) {
    if (other.piece.parts.front().start >= horizon) break;
    if (!settle(other)) return std::nullopt;
    const Hearing& hearing = other.ticket.hearing;
    if (hearing.verdict != Verdict::kSpeech || hearing.language.empty()) continue;
    if (!is_short(other.piece)) {
      // Between two languages, it may belong to either.
      return hearing.language == own || last_language_.empty() ? hearing.language : last_language_;
    }
    among_short[hearing.language] += seconds(other.piece.sound.size());
  }
  if (awaits_neighbours_) return std::nullopt;
  return last_language_.empty() ? largest_share(among_short) : last_language_;
}

// Short Mandarin is often taken for Japanese, so a short piece is heard again in the language
// around it. Returns whether the slot, which is the first and is settled, has its final language.
bool Job::settle_language(Slot& slot) {
  Hearing& hearing = slot.ticket.hearing;
  if (slot.in_own_language) {
    if (hearing.verdict != Verdict::kSpeech) hearing = std::move(*slot.in_own_language);
    return true;
  }
  if (hearing.verdict != Verdict::kSpeech || !request_.language.empty()) return true;
  if (!model_->abilities.misjudges_short_pieces) return true;
  if (!is_short(slot.piece)) {
    if (!hearing.language.empty()) last_language_ = hearing.language;
    return true;
  }
  const std::optional<std::string> language = language_around(slot);
  if (!language) return false;
  awaits_neighbours_ = false;
  if (!hearing.language.empty())
    short_languages_[hearing.language] += seconds(slot.piece.sound.size());
  if (*language == hearing.language || language->empty()) return true;
  slot.in_own_language = std::move(hearing);
  submit(slot);
  slot.ticket.request.language = *language;
  return false;
}

bool Job::collect(std::deque<Segment>& segments) {
  if (phase_ == Phase::kChoosingModel || phase_ == Phase::kChoosingLanguage) {
    bool all_settled = true;
    for (Slot& slot : slots_) all_settled = settle(slot) && all_settled;
    if (!all_settled) return false;
    if (count_votes()) return true;
  }
  bool collected = false;
  while (phase_ != Phase::kChoosingModel && !slots_.empty() && settle(slots_.front())) {
    Slot& slot = slots_.front();
    Hearing& hearing = slot.ticket.hearing;
    if (hearing.verdict == Verdict::kSpeech && phase_ == Phase::kChoosingLanguage) break;
    if (!settle_language(slot)) break;
    if (hearing.verdict != Verdict::kSpeech) hearing.passages.clear();
    if (is_live()) hearing.passages = {joined(std::move(hearing.passages), slot.piece)};
    for (Passage& passage : hearing.passages) {
      segments.push_back(on_clock(std::move(passage), slot.piece, hearing.language));
    }
    token_count_ += hearing.token_count;
    if (!is_live()) std::ranges::move(hearing.tokens, std::back_inserter(tokens_));
    samples_in_flight_ -= slot.piece.sound.size();
    samples_done_ = slot.piece.end_on_clock(slot.piece.sound.size());
    slots_.pop_front();
    collected = true;
  }
  return collected;
}

int Job::possible_voters() const {
  return static_cast<int>(std::ranges::count_if(slots_, [](const Slot& slot) {
    return !slot.ticket.done || slot.ticket.hearing.verdict != Verdict::kNoSpeech;
  }));
}

// Moves to the next phase if enough has been heard.
bool Job::count_votes() {
  const bool heard_all = finder_.finished() && packer_.empty();
  if (slots_.empty() || (has_room() && !heard_all)) return false;

  if (!is_live()) votes_.clear();
  for (const Slot& slot : slots_) {
    if (slot.ticket.hearing.verdict != Verdict::kSpeech) continue;
    const double weight = seconds(slot.piece.sound.size());
    for (const auto& [language, probability] : slot.ticket.hearing.language_probabilities) {
      votes_[language] += weight * probability;
    }
  }
  double total = 0;
  for (const auto& [language, votes] : votes_) total += votes;
  LanguageShares shares = votes_;
  for (auto& [language, share] : shares) share /= total;

  if (phase_ == Phase::kChoosingModel) {
    for (; !slots_.empty(); slots_.pop_back()) packer_.put_back(slots_.back().piece.parts);
    samples_in_flight_ = 0;
    use_model(choose_model(engine_, request_, shares, observer_));
    may_change_model_ = is_live() && total < kSecondsToChooseLive;
    return true;
  }
  if (shares.empty()) return false;

  // Each voter was decoded in its own best language, which is nearly always the winner.
  request_.language = largest_share(shares);
  phase_ = Phase::kTranscribing;
  for (Slot& slot : slots_) {
    const Hearing& hearing = slot.ticket.hearing;
    if (hearing.verdict == Verdict::kSpeech && hearing.language != request_.language) submit(slot);
  }
  return true;
}

double Job::seconds_done() const {
  return seconds(slots_.empty() && packer_.empty() ? finder_.position() : samples_done_);
}

}  // namespace harken
