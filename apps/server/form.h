// A multipart/form-data body (RFC 7578). It points into the body, so an upload is never copied.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace harken::server {

// Throws an ApiError unless this is the type of such a form.
std::string form_boundary(std::string_view content_type);

class Form {
 public:
  // Throws an ApiError if it is malformed or cut off.
  Form(std::string_view content_type, std::string_view body);

  // Both NAME and NAME[] match.
  std::vector<std::string_view> all(std::string_view name) const;
  std::optional<std::string_view> first(std::string_view name) const;

 private:
  std::vector<std::pair<std::string_view, std::string_view>> parts_;
};

}  // namespace harken::server
