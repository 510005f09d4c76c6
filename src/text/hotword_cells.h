// Cuts a list of hotwords into its entries, whether it was typed or saved by a spreadsheet.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace harken {

// The entries of one line, without their quotes. A column of weights joins the entry before it,
// after a tab.
std::vector<std::u32string> hotword_cells(std::u32string_view line);

}  // namespace harken
