// Whisper's decoder, over windows whose caches are in device memory.
#pragma once

#include <span>
#include <vector>

#include "models/whisper/alignment.h"
#include "models/whisper/parameters.h"
#include "models/workspace.h"

namespace harken {

// What the logits after the start token say about a window.
struct FirstImpression {
  float no_speech;
  std::vector<float> languages;  // these sum to one
};

class WhisperDecoder {
 public:
  WhisperDecoder(const WhisperParameters& model, Workspace& workspace)
      : model_(model), workspace_(workspace) {}

  // Runs the start token of each window, which stays in its text cache as position 0.
  std::vector<FirstImpression> listen(std::span<const WindowSound> windows);

  // Puts prompt rows into their caches.
  void prompt(const std::vector<DecoderRow>& rows);

  // Extends each hypothesis by up to `steps` tokens, from the matching row on.
  void extend(std::vector<Hypothesis>& hypotheses, const std::vector<DecoderRow>& rows, int steps);
  // The same for searches, each of which has `beams` rows.
  void extend(std::vector<Search>& searches, const std::vector<DecoderRow>& rows, int beams,
              int steps);

  struct Script {
    WindowSound window;
    std::vector<int> tokens;  // from position 0 on
  };
  // How well each token of each script matches each 20 ms of its sound. Overwrites the text caches.
  std::vector<Affinity> align(std::span<const Script> scripts);

 private:
  enum Stage { kListen, kPrompt, kExtend, kSearch };
  struct Layout;

  Layout plan_decoder(int rows, bool scored);
  Layout begin_decoder(Stage stage, std::vector<DecoderRow> rows, int beams = 1);
  // `after_query` is given each layer whose cross-attention queries have just been made.
  void run_decoder(const Layout& at, const std::function<void(int)>& after_query = {});

  const WhisperParameters& model_;
  Workspace& workspace_;
};

}  // namespace harken
