// A user's situation: a store of their own, a hub that serves nothing, and a sound to transcribe.
#pragma once

#include "harken.hpp"
#include "hub/fake_hub.h"
#include "support/fixtures.h"

namespace harken {

class LibraryTest : public HubTest {
 protected:
  LibraryTest() {
    environment.set("HARKEN_HOME", to_utf8(home));
    seed::write_sensevoice(sensevoice, kSmallSenseVoice);
  }

  void install_sensevoice() const {
    place_by_hand("sensevoice", "sensevoice-small-q8.gguf", read_file(sensevoice));
  }
  void install_whisper(const char* name) const {
    seed::write_whisper(folder_of(name), kSmallWhisper);
  }

  harken_model_options options(const char* vad = "none") {
    const auto note = [](void* lines, int32_t /*level*/, const char* line) {
      static_cast<std::vector<std::string>*>(lines)->emplace_back(line);
    };
    return {.backend = HARKEN_BACKEND_CPU, .vad = vad, .log = note, .user_data = &log};
  }

  // The message of the failure that `action` must meet.
  template <class Action>
  static std::string failure(harken_status status, Action action) {
    try {
      action();
    } catch (const Exception& error) {
      EXPECT_EQ(error.status(), status) << error.what();
      return error.what();
    }
    ADD_FAILURE() << "nothing failed";
    return "";
  }

  Path sensevoice = scratch / "seeded.gguf";
  Samples sound = babble(4, 1);
};

}  // namespace harken
