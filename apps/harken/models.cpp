#include <algorithm>
#include <array>

#include "harken/commands.h"

namespace harken::app {
namespace {

using Row = std::array<std::string, 5>;

harken_store_options store_options(Console& console) {
  return sized<harken_store_options>(
      {.log = Console::on_log, .progress = Console::on_progress, .user_data = &console});
}

void add_row(void* rows, const harken_store_entry* entry) {
  static_cast<std::vector<Row>*>(rows)->push_back(
      {entry->name, entry->bytes > 0 ? describe_bytes(static_cast<double>(entry->bytes)) : "?",
       entry->path != nullptr ? "yes" : "no", entry->licence, entry->description});
}

}  // namespace

int list_models() {
  std::vector<Row> rows = {{"NAME", "SIZE", "INSTALLED", "LICENCE", "WHAT IT IS"}};
  check(harken_store_list(nullptr, add_row, &rows));
  for (size_t column = 0; column + 1 < rows[0].size(); ++column) {
    size_t width = 0;
    for (const Row& row : rows) width = std::max(width, row[column].size());
    for (Row& row : rows) row[column].resize(width + 2, ' ');
  }
  for (const Row& row : rows) print(row[0] + row[1] + row[2] + row[3] + row[4] + "\n");
  return 0;
}

int pull_models(const std::vector<std::string>& names, Console& console) {
  const harken_store_options options = store_options(console);
  for (const std::string& name : names) check(harken_store_pull(name.c_str(), &options));
  return 0;
}

int remove_models(const std::vector<std::string>& names, Console& console) {
  const harken_store_options options = store_options(console);
  for (const std::string& name : names) {
    check(harken_store_remove(name.c_str(), &options));
    console.inform("removed " + name);
  }
  return 0;
}

}  // namespace harken::app
