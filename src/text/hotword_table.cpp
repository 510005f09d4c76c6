// Hotwords and tokens are both turned into symbols: their case-folded bytes, with one boundary
// between words and around each character that stands alone. " new york " then matches whole words
// only, and " 攻 势 " anywhere. An Aho-Corasick trie finds the matches, and the table holds what
// each token does to it.
#include "text/hotword_table.h"

#include <algorithm>
#include <atomic>

#include "text/unicode.h"

namespace harken {
namespace {

constexpr char kBoundary = ' ';

// Korean is among these, since its particles are joined to their nouns.
bool stands_alone(char32_t c) { return writing_of(c) != Writing::kOther || !is_word_character(c); }

void add_boundary(std::string& symbols) {
  if (!symbols.ends_with(kBoundary)) symbols += kBoundary;
}

void add_character(std::string& symbols, char32_t c) {
  const bool alone = stands_alone(c);
  if (alone) add_boundary(symbols);
  if (is_blank(c)) return;
  const char32_t folded = c == U'’' ? U'\'' : fold_case(c);
  symbols += encode_utf8({&folded, 1});
  if (alone) add_boundary(symbols);
}

// Whisper's tokens may begin or end inside a character. Those bytes stay as they are.
std::string token_symbols(std::string_view bytes) {
  std::string symbols;
  while (!bytes.empty() && (bytes.front() & 0xC0) == 0x80) {
    symbols += bytes.front();
    bytes.remove_prefix(1);
  }
  const size_t whole = bytes.size() - unfinished_character(bytes);
  for (const char32_t c : code_points(bytes.substr(0, whole))) add_character(symbols, c);
  if (whole < bytes.size()) {
    // The first bytes give away the script, so any character that begins with them will do.
    const std::string begun(bytes.substr(whole));
    if (stands_alone(code_points(begun + "\xB8\xB8\xB8").front())) add_boundary(symbols);
    symbols += begun;
  }
  return symbols;
}

class Trie {
 public:
  static constexpr int kWithinWord = 0;  // the root
  static constexpr int kBetweenWords = 1;

  struct Node {
    std::vector<std::pair<char, int>> children;
    int suffix = kWithinWord;  // the longest that is also in the trie
    bool after_boundary = false;
    float credit = 0;  // lent to a match that has come this far
    float prize = 0;   // for the hotwords that end here
    bool ends_hotword = false;
  };

  Trie(std::span<const Hotword> hotwords, HotwordBonus bonus) : nodes_(1) {
    grow(kWithinWord, kBoundary);
    for (const Hotword& hotword : hotwords) add(hotword, bonus);
    std::vector<int> queue = {kBetweenWords};
    for (size_t i = 0; i < queue.size(); ++i) {
      for (const auto& [symbol, child] : nodes_[queue[i]].children) {
        Node& node = nodes_[child];
        node.suffix = next(nodes_[queue[i]].suffix, symbol);
        node.prize += nodes_[node.suffix].prize;
        node.credit = std::max(node.credit, nodes_[node.suffix].credit);
        queue.push_back(child);
      }
    }
  }

  const Node& operator[](int node) const { return nodes_[node]; }
  size_t size() const { return nodes_.size(); }

  HotwordStep walk(int node, bool apart, std::string_view symbols) const {
    HotwordStep step = {node, -nodes_[node].credit};
    const auto take = [&](char symbol) {
      if (symbol == kBoundary && nodes_[step.state].after_boundary) return;
      step.state = next(step.state, symbol);
      step.bonus += nodes_[step.state].prize;
    };
    if (apart) take(kBoundary);
    std::ranges::for_each(symbols, take);
    step.bonus += nodes_[step.state].credit;
    return step;
  }

 private:
  // The root is no one's child, so it stands for none.
  int child(int node, char symbol) const {
    for (const auto& [its_symbol, its_node] : nodes_[node].children) {
      if (its_symbol == symbol) return its_node;
    }
    return kWithinWord;
  }

  int next(int node, char symbol) const {
    while (node != kWithinWord && child(node, symbol) == kWithinWord) node = nodes_[node].suffix;
    return child(node, symbol);
  }

  int grow(int node, char symbol) {
    if (const int known = child(node, symbol); known != kWithinWord) return known;
    const int added = static_cast<int>(nodes_.size());
    nodes_[node].children.emplace_back(symbol, added);
    nodes_.push_back({.after_boundary = symbol == kBoundary});
    return added;
  }

  void add(const Hotword& hotword, HotwordBonus bonus) {
    std::string symbols = {kBoundary};
    std::vector<float> credits = {0};  // after each symbol
    float sum = 0;
    for (const char32_t c : code_points(hotword.text + kBoundary)) {
      add_character(symbols, c);
      const Writing writing = writing_of(c);
      const bool syllable = writing != Writing::kOther && writing != Writing::kSoutheastAsian;
      if (!is_blank(c)) sum += syllable ? bonus.syllable : bonus.letter;
      // Half a character earns nothing, or it would be favoured over the whole.
      const size_t last = symbols.find_last_not_of(kBoundary);
      if (last != std::string::npos && last > credits.size()) credits.resize(last, credits.back());
      credits.resize(symbols.size(), hotword.weight * std::min(sum, bonus.most));
    }
    int node = kBetweenWords;
    for (size_t i = 1; i < symbols.size(); ++i) {
      node = grow(node, symbols[i]);
      const bool ends = i + 1 == symbols.size();
      float& value = ends ? nodes_[node].prize : nodes_[node].credit;
      value = std::max(value, credits[i]);
      nodes_[node].ends_hotword |= ends;
    }
  }

  std::vector<Node> nodes_;
};

}  // namespace

HotwordVocabulary::HotwordVocabulary(std::span<const std::string> pieces, HotwordBonus bonus)
    : bonus_(bonus) {
  static std::atomic<uint64_t> made;
  serial_ = made++;
  entries_.reserve(pieces.size());
  for (const std::string& piece : pieces) {
    std::string symbols = token_symbols(piece);
    const bool apart = piece.empty() || symbols.starts_with(kBoundary);
    if (apart) symbols.erase(0, 1);
    if (!piece.empty()) (apart ? apart_ : joined_).push_back(static_cast<int32_t>(entries_.size()));
    entries_.push_back({std::move(symbols), apart});
  }
  for (std::vector<int32_t>* ids : {&joined_, &apart_}) {
    std::ranges::stable_sort(
        *ids, {}, [&](int32_t id) -> const auto& { return entries_[id].symbols; });
  }
}

class HotwordCompiler {
 public:
  HotwordCompiler(std::span<const Hotword> hotwords, const HotwordVocabulary& vocabulary)
      : vocabulary_(vocabulary), trie_(hotwords, vocabulary.bonus_), states_(trie_.size(), -1) {}

  // Only the nodes at which some token can end become states.
  HotwordTable compile() {
    HotwordTable table;
    for (int node = 0; node < trie_.size(); ++node)
      table.most_bonus = std::max(table.most_bonus, trie_[node].prize);
    state_of(Trie::kBetweenWords);
    for (int32_t id = 0; id < vocabulary_.entries_.size(); ++id) {
      table.tokens.push_back({step(Trie::kWithinWord, id), step(Trie::kBetweenWords, id),
                              vocabulary_.entries_[id].apart ? 1 : 0});
    }
    while (table.states.size() < nodes_.size()) add_state(table, nodes_[table.states.size()]);
    return table;
  }

 private:
  int32_t state_of(int node) {
    if (states_[node] < 0) {
      states_[node] = static_cast<int32_t>(nodes_.size());
      nodes_.push_back(node);
    }
    return states_[node];
  }

  HotwordStep step(int node, int32_t id) {
    const HotwordVocabulary::Entry& entry = vocabulary_.entries_[id];
    const HotwordStep walked = trie_.walk(node, entry.apart, entry.symbols);
    return {state_of(walked.state), walked.bonus};
  }

  void add_state(HotwordTable& table, int node) {
    const HotwordStep closed = trie_.walk(node, true, "");
    std::vector<int32_t> ids;
    for (const auto& [start, tokens] :
         {std::pair(node, &vocabulary_.joined_), std::pair(closed.state, &vocabulary_.apart_)}) {
      for (int match = start; match > Trie::kBetweenWords; match = trie_[match].suffix) {
        collect(ids, match, *tokens, 0);
      }
    }
    std::ranges::sort(ids);
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
    const auto first_edge = static_cast<int32_t>(table.edges.size());
    for (const int32_t id : ids) table.edges.push_back({id, step(node, id)});
    table.states.push_back({.first_edge = first_edge,
                            .edge_end = static_cast<int32_t>(table.edges.size()),
                            .between_words = trie_[node].after_boundary ? 1 : 0,
                            .if_joined = -trie_[node].credit,
                            .if_apart = closed.bonus - trie_[closed.state].credit});
  }

  // Adds those of `tokens` that keep a match alive or finish it. Their first `depth` symbols have
  // led to `node`.
  void collect(std::vector<int32_t>& ids, int node, std::span<const int32_t> tokens,
               size_t depth) const {
    if (depth > 0 && trie_[node].ends_hotword) {
      ids.insert(ids.end(), tokens.begin(), tokens.end());
      return;
    }
    const auto symbols = [&](int32_t id) -> const auto& {
      return vocabulary_.entries_[id].symbols;
    };
    for (; !tokens.empty() && symbols(tokens.front()).size() == depth; tokens = tokens.subspan(1)) {
      ids.push_back(tokens.front());
    }
    for (const auto& [symbol, child] : trie_[node].children) {
      const auto at_depth = [&](int32_t id) { return static_cast<uint8_t>(symbols(id)[depth]); };
      const auto first =
          std::ranges::lower_bound(tokens, static_cast<uint8_t>(symbol), {}, at_depth);
      const auto end = std::ranges::upper_bound(tokens, static_cast<uint8_t>(symbol), {}, at_depth);
      if (first != end) collect(ids, child, {first, end}, depth + 1);
    }
  }

  const HotwordVocabulary& vocabulary_;
  const Trie trie_;
  std::vector<int32_t> states_;  // of each node, or -1
  std::vector<int> nodes_;       // of each state
};

HotwordTable compile_hotwords(std::span<const Hotword> hotwords,
                              const HotwordVocabulary& vocabulary) {
  return HotwordCompiler(hotwords, vocabulary).compile();
}

}  // namespace harken
