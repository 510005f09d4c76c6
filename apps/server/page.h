// The files of the page, which the build takes from page/.
#pragma once

#include <span>
#include <string_view>

namespace harken::server {

struct PageFile {
  std::string_view path;
  std::string_view type;
  std::string_view content;
};

std::span<const PageFile> page_files();

}  // namespace harken::server
