#include "harken/commands.h"

namespace harken::app {

int doctor(const ModelArguments& arguments, bool json) {
  const auto options = sized(model_options(arguments));
  std::string report;
  const auto keep = [](void* kept, const char* text) { *static_cast<std::string*>(kept) = text; };
  const harken_status status = harken_diagnose(&options, json ? "json" : "txt", keep, &report);
  print(report);
  check(status);
  return 0;
}

}  // namespace harken::app
