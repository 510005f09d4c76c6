#include "text/hotword_cells.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace harken {
namespace {

constexpr std::u32string_view kSeparators = U",，、;；\t";
constexpr std::u32string_view kBlanks = U" \uFEFF";
constexpr std::u32string_view kDigits = U"0123456789";
constexpr size_t kNone = std::u32string_view::npos;

void skip_blanks(std::u32string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
}

std::u32string_view without_blanks(std::u32string_view text) {
  skip_blanks(text);
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// With a decimal point or comma.
bool is_number(std::u32string_view text) {
  return text.find_first_of(kDigits) != kNone &&
         text.find_first_not_of(U"-.,0123456789") == kNone &&
         std::ranges::count_if(text, [](char32_t c) { return c == '.' || c == ','; }) <= 1;
}

bool is_weight(std::u32string_view entry, char32_t separator, std::u32string_view cell) {
  if (!is_number(cell)) return false;
  if (separator == '\t') return true;
  // "Boeing,747", "1,2,3" and "Harken:2,3" are lists.
  const std::u32string_view whole = cell.substr(0, cell.find_first_of(U".,"));
  const bool is_numbered = kDigits.find(entry.back()) != kNone &&
                           (is_number(entry) || entry.find_first_of(U":：") != kNone);
  return (whole.size() <= 1 || whole == U"10") && !is_numbered;
}

// Nothing unless quotes enclose the whole cell.
std::optional<std::u32string> take_quoted(std::u32string_view& line) {
  if (!line.starts_with('"')) return std::nullopt;
  std::u32string cell;
  for (size_t i = 1; i < line.size(); ++i) {
    if (line[i] == '"' && !line.substr(++i).starts_with('"')) {
      std::u32string_view rest = line.substr(i);
      skip_blanks(rest);
      if (!rest.empty() && kSeparators.find(rest.front()) == kNone) break;
      line = rest;
      return cell;
    }
    cell += line[i];
  }
  return std::nullopt;
}

// Leaves the separator after the cell.
std::u32string take_cell(std::u32string_view& line, char32_t separator) {
  skip_blanks(line);
  if (std::optional<std::u32string> quoted = take_quoted(line)) return std::move(*quoted);
  std::u32string_view cell = line.substr(0, line.find_first_of(kSeparators));
  if (separator == '\t' || separator == ';') {
    const std::u32string_view column = line.substr(0, line.find_first_of(U"\t;"));
    if (is_number(without_blanks(column))) cell = column;
  }
  line.remove_prefix(cell.size());
  cell = without_blanks(cell);
  // A quoted cell of several lines leaves a quote on its first and on its last.
  if (std::ranges::count(cell, U'"') == 1) {
    if (cell.starts_with('"')) cell.remove_prefix(1);
    if (cell.ends_with('"')) cell.remove_suffix(1);
  }
  return std::u32string(cell);
}

}  // namespace

std::vector<std::u32string> hotword_cells(std::u32string_view line) {
  std::vector<std::u32string> entries;
  bool takes_weight = false;
  for (char32_t separator = 0;; separator = line.front(), line.remove_prefix(1)) {
    std::u32string cell = take_cell(line, separator);
    if (takes_weight && is_weight(entries.back(), separator, cell)) {
      std::ranges::replace(cell, U',', U'.');
      entries.back() += U'\t' + cell;
      takes_weight = false;
    } else if (!cell.empty()) {
      entries.push_back(std::move(cell));
      takes_weight = true;
    }
    if (line.empty()) return entries;
  }
}

}  // namespace harken
