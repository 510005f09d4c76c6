#include "server/form.h"

#include "base/ascii.h"
#include "server/api_error.h"
#include "server/fields.h"

namespace harken::server {
namespace {

constexpr size_t kMostParts = 4096;
constexpr size_t kLongestHead = 8192;

[[noreturn]] void reject(const std::string& message) {
  throw ApiError{400, "invalid_form", message};
}

// From a value such as `form-data; name="file"`. Empty if there is none.
std::string_view parameter(std::string_view header, std::string_view name) {
  for (const std::string_view part : split_list(header, ';')) {
    const size_t equals = part.find('=');
    if (equals == part.npos || ascii_lowercase(trimmed(part.substr(0, equals))) != name) continue;
    const std::string_view value = trimmed(part.substr(equals + 1));
    const bool is_quoted = value.size() >= 2 && value.starts_with('"') && value.ends_with('"');
    return is_quoted ? value.substr(1, value.size() - 2) : value;
  }
  return {};
}

std::string_view name_of_part(std::string_view head) {
  constexpr std::string_view kField = "\r\ncontent-disposition:";
  const size_t field = ascii_lowercase(head).find(kField);
  if (field == head.npos) reject("a part of the form has no Content-Disposition");
  head.remove_prefix(field + kField.size());
  return parameter(head.substr(0, head.find("\r\n")), "name");
}

}  // namespace

std::string form_boundary(std::string_view content_type) {
  constexpr size_t kLongest = 200;  // the standard's 70, and what some libraries make
  const std::string_view boundary = parameter(content_type, "boundary");
  if (ascii_lowercase(split_list(content_type, ';')[0]) != "multipart/form-data") {
    reject("expected multipart/form-data");
  }
  if (boundary.empty() || boundary.size() > kLongest) {
    reject("the Content-Type has no valid boundary. Let your HTTP library set that header.");
  }
  return std::string(boundary);
}

Form::Form(std::string_view content_type, std::string_view body) {
  const std::string delimiter = "\r\n--" + form_boundary(content_type);
  const auto next_delimiter = [&] {
    const size_t found = body.find(delimiter);
    if (found == body.npos) reject("the form is cut off, or does not use its boundary");
    return found;
  };
  const std::string_view opening = std::string_view(delimiter).substr(2);
  body.remove_prefix(body.starts_with(opening) ? opening.size()
                                               : next_delimiter() + delimiter.size());
  while (!body.starts_with("--")) {
    if (parts_.size() == kMostParts) reject("the form has over 4096 parts");
    const size_t head = body.substr(0, kLongestHead).find("\r\n\r\n");
    if (head == body.npos) reject("a part of the form has no end to its headers");
    std::string_view name = name_of_part(body.substr(0, head));
    if (name.ends_with("[]")) name.remove_suffix(2);
    body.remove_prefix(head + 4);
    const size_t size = next_delimiter();
    parts_.emplace_back(name, body.substr(0, size));
    body.remove_prefix(size + delimiter.size());
  }
}

std::vector<std::string_view> Form::all(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const auto& [key, value] : parts_) {
    if (key == name) values.push_back(value);
  }
  return values;
}

std::optional<std::string_view> Form::first(std::string_view name) const {
  const std::vector<std::string_view> values = all(name);
  return values.empty() ? std::nullopt : std::optional(values[0]);
}

}  // namespace harken::server
