// On Linux PortAudio is the system's, since it must match the sound server, and is loaded only
// here, so that nothing else needs it. On Windows it is linked in.
#include "harken/microphone.h"

#include <portaudio.h>

#include <algorithm>
#include <stdexcept>

#include "base/ascii.h"
#include "base/error.h"

#ifdef _WIN32
#define PORTAUDIO(function) function
#else
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>
#define PORTAUDIO(function) reinterpret_cast<decltype(&(function))>(find_function(#function))
#endif

namespace harken::app {
namespace {

constexpr const char* kOtherWay = "pipe sound into `harken listen -`.";

#ifdef _WIN32
PaError initialize() { return Pa_Initialize(); }
#else
void* find_function(const char* name) {
  static void* const library = dlopen("libportaudio.so.2", RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) {
    throw std::runtime_error(concat("a microphone needs the PortAudio library. Install it ",
                                    "(libportaudio2 on Debian and Ubuntu), or ", kOtherWay));
  }
  return function;
}

// ALSA and JACK print a screenful about each device that is not there.
PaError initialize() {
  const auto start = PORTAUDIO(Pa_Initialize);
  const int kept = dup(STDERR_FILENO);
  const int nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDERR_FILENO);
  const PaError status = start();
  dup2(kept, STDERR_FILENO);
  close(nowhere);
  close(kept);
  return status;
}
#endif

void check(PaError status) {
  if (status >= 0) return;
  throw std::runtime_error(concat("cannot record: ", PORTAUDIO(Pa_GetErrorText)(status),
                                  ". Check that the microphone is plugged in, allowed and not in "
                                  "use, or choose another with --microphone."));
}

struct Library {
  Library() { check(initialize()); }
  ~Library() { PORTAUDIO(Pa_Terminate)(); }  // which closes any stream
};

const PaDeviceInfo& info_of(PaDeviceIndex device) { return *PORTAUDIO(Pa_GetDeviceInfo)(device); }

PaDeviceIndex find_device(const std::string& wanted) {
  if (wanted.empty()) {
    const PaDeviceIndex usual = PORTAUDIO(Pa_GetDefaultInputDevice)();
    if (usual != paNoDevice) return usual;
    throw std::runtime_error(concat("there is no microphone. Plug one in, or ", kOtherWay));
  }
  const bool is_number = wanted.find_first_not_of("0123456789") == std::string::npos;
  for (PaDeviceIndex device = 0; device < PORTAUDIO(Pa_GetDeviceCount)(); ++device) {
    const bool matches =
        is_number ? wanted == std::to_string(device)
                  : ascii_lowercase(info_of(device).name).find(ascii_lowercase(wanted)) !=
                        std::string::npos;
    if (matches && info_of(device).maxInputChannels > 0) return device;
  }
  throw std::runtime_error(concat("there is no microphone \"", wanted,
                                  "\". `harken listen --list-microphones` shows them."));
}

}  // namespace

std::string list_microphones() {
  const Library library;
  std::string list;
  for (PaDeviceIndex device = 0; device < PORTAUDIO(Pa_GetDeviceCount)(); ++device) {
    if (info_of(device).maxInputChannels == 0) continue;
    const bool is_default = device == PORTAUDIO(Pa_GetDefaultInputDevice)();
    list += concat(device, "  ", info_of(device).name, is_default ? " (default)\n" : "\n");
  }
  return list;
}

struct Microphone::Stream {
  Library library;
  PaStream* handle = nullptr;
};

Microphone::Microphone(const std::string& wanted) : stream_(std::make_unique<Stream>()) {
  constexpr double kBufferSeconds = 0.25;  // so that a busy machine loses nothing
  constexpr int kBlocksPerSecond = 50;
  const PaDeviceIndex device = find_device(wanted);
  const PaDeviceInfo& info = info_of(device);
  name_ = info.name;
  sample_rate_ = static_cast<int>(info.defaultSampleRate);
  channels_ = std::min(info.maxInputChannels, 2);  // an interface's voice may be on either side
  const PaStreamParameters input = {device, channels_, paFloat32, kBufferSeconds, nullptr};
  check(PORTAUDIO(Pa_OpenStream)(&stream_->handle, &input, nullptr, sample_rate_,
                                 sample_rate_ / kBlocksPerSecond, paNoFlag, nullptr, nullptr));
}

Microphone::~Microphone() = default;

void Microphone::start() { check(PORTAUDIO(Pa_StartStream)(stream_->handle)); }

bool Microphone::read(std::span<float> samples) {
  const PaError status =
      PORTAUDIO(Pa_ReadStream)(stream_->handle, samples.data(), samples.size() / channels_);
  if (status != paInputOverflowed) check(status);
  return status == paNoError;
}

}  // namespace harken::app
