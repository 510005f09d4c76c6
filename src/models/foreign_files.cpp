#include "models/foreign_files.h"

#include <array>
#include <cstring>

#include "base/ascii.h"
#include "models/fsmn_vad.h"
#include "models/paraformer/network.h"
#include "models/sensevoice.h"

namespace harken {
namespace {

constexpr const char* kWhatWorks =
    "Harken runs FunASR's SenseVoice and Paraformer GGUF files, and Whisper folders in the Hugging "
    "Face layout; `harken models` lists those that it can download.";
constexpr const char* kConvert =
    "`harken convert FOLDER` makes a GGUF file of a SenseVoice or Paraformer checkpoint.";

// whisper.cpp's file opens with its magic number and the model's sizes.
struct WhisperCppHeader {
  static constexpr uint32_t kMagic = 0x67676d6c;
  uint32_t magic;
  int32_t vocabulary, audio_positions, width, heads, encoder_layers;
  int32_t text_positions, text_width, text_heads, decoder_layers, mels;
};

// Empty if its sizes are not those of a published Whisper.
std::string whisper_name(const WhisperCppHeader& header) {
  constexpr int kEnglishVocabulary = 51864;
  constexpr std::array<std::pair<int, const char*>, 4> kSizes = {
      {{384, "tiny"}, {512, "base"}, {768, "small"}, {1024, "medium"}}};
  for (const auto& [width, size] : kSizes) {
    if (header.width == width) {
      return concat("whisper-", size, header.vocabulary == kEnglishVocabulary ? ".en" : "");
    }
  }
  if (header.width != 1280) return "";
  if (header.mels == 80) return "whisper-large-v2";
  return header.decoder_layers == 4 ? "whisper-large-v3-turbo" : "whisper-large-v3";
}

}  // namespace

void refuse_foreign_gguf(const Gguf& file) {
  const Path& path = file.path();
  const std::string_view kind = file.text("general.architecture");
  if (kind == kSenseVoiceArchitecture && file.contains("sv.num_blocks")) return;
  if (kind == kParaformerArchitecture && file.contains("pf.enc.num_blocks")) return;
  if (kind == kVadArchitecture) {
    refuse_model(path, "it is the VAD, which finds speech but writes no text. Give it as the VAD.");
  }

  const std::string name = ascii_lowercase(kind);
  const auto mentions = [&](const char* word) { return name.find(word) != std::string::npos; };
  std::string owner = "another project's";
  if (kind == "SenseVoiceSmall") owner = "SenseVoice.cpp's";
  if (file.contains("stt.sensevoice.encoder.n_blocks")) owner = "transcribe.cpp's";
  const auto refuse_dialect = [&](const char* model, const char* remedy) {
    refuse_model(path, "it is ", owner, " GGUF of ", model, " (architecture \"", kind,
                 "\"), whose tensors are laid out differently. ", remedy);
  };
  if (mentions("nano") || kind == "funasr-sensevoice-encoder") {
    refuse_model(path,
                 "it is part of Fun-ASR-Nano, which Harken does not run. Use "
                 "sensevoice-small-q8.gguf instead: `-m sensevoice` downloads it.");
  }
  if (mentions("sensevoice") || mentions("sense_voice") || mentions("sense-voice")) {
    refuse_dialect("SenseVoice",
                   "Get sensevoice-small-q8.gguf from FunAudioLLM/SenseVoiceSmall-GGUF "
                   "instead: `harken models pull sensevoice` downloads it.");
  }
  if (mentions("paraformer")) {
    refuse_dialect("Paraformer",
                   "Get paraformer-q8.gguf from FunAudioLLM/Paraformer-GGUF instead: "
                   "`harken models pull paraformer` downloads it.");
  }
  if (mentions("whisper")) {
    refuse_dialect("Whisper",
                   "Use the model's Hugging Face folder instead, or a name such as "
                   "whisper-small, which downloads it.");
  }
  refuse_model(path, "it holds a \"", kind, "\" model. ", kWhatWorks);
}

void refuse_checkpoint_folder(const Path& folder) {
  if (path_exists(folder / "model.pt") && !path_exists(folder / "config.json")) {
    refuse_model(folder, "it holds a PyTorch checkpoint. ", kConvert);
  }
}

void refuse_foreign_file(const Path& path, std::string_view bytes) {
  WhisperCppHeader header = {};
  std::memcpy(&header, bytes.data(), std::min(bytes.size(), sizeof header));
  if (header.magic == WhisperCppHeader::kMagic) {
    const std::string name = whisper_name(header);
    if (name.empty()) refuse_model(path, "it is a ggml file, as whisper.cpp uses. ", kWhatWorks);
    refuse_model(path,
                 "it is a whisper.cpp file. Harken reads the Hugging Face folder instead: `-m ",
                 name, "` downloads openai/", name, ", and a fine-tune is named as OWNER/NAME.");
  }
  if (path.extension() == ".pt")
    refuse_model(path, "it is a PyTorch checkpoint. ", kConvert, " ", kWhatWorks);
  if (path.extension() == ".onnx") refuse_model(path, "it is an ONNX export. ", kWhatWorks);
  refuse_model(path, "it is not a model. ", kWhatWorks);
}

}  // namespace harken
