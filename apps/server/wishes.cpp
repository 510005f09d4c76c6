#include "server/wishes.h"

namespace harken::server {
namespace {

// More than Whisper reads, which is the end.
std::string end_of_prompt(const std::string& prompt) {
  constexpr size_t kLongest = 4096;
  size_t first = prompt.size() - std::min(prompt.size(), kLongest);
  while (first < prompt.size() && (prompt[first] & 0xC0) == 0x80) ++first;
  return prompt.substr(first);
}

}  // namespace

WishedOptions::WishedOptions(const Context& context, Wishes wishes)
    : options(context.defaults), wishes_(std::move(wishes)) {
  constexpr size_t kLongestLanguage = 35;  // as RFC 5646 advises
  if (wishes_.language.size() > kLongestLanguage) {
    reject_value("language", quote(wishes_.language) + " is no language. Give a code such as en.");
  }
  if (!wishes_.language.empty()) options.language = wishes_.language.c_str();
  if (!wishes_.prompt.empty() && context.model.info().can_prompt != 0) {
    wishes_.prompt = end_of_prompt(wishes_.prompt);
    options.prompt = wishes_.prompt.c_str();
  }
  if (!wishes_.hotwords.empty()) options.hotwords = hotwords_.emplace(wishes_.hotwords).get();
  if (wishes_.itn) options.no_itn = *wishes_.itn ? 0 : 1;
  if (wishes_.script == "simplified") {
    options.script = HARKEN_SCRIPT_SIMPLIFIED;
  } else if (wishes_.script == "traditional") {
    options.script = HARKEN_SCRIPT_TRADITIONAL;
  } else if (!wishes_.script.empty()) {
    reject_value("script", "there is no script " + quote(wishes_.script) +
                               ". Use simplified or traditional.");
  }
}

}  // namespace harken::server
