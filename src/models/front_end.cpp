#include "models/front_end.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "audio/audio_source.h"

namespace harken {
namespace {

constexpr int kFrame = FilterBankSpec::kFrame;
constexpr double kNyquist = kSampleRate / 2.0;

// The negated mean and the inverse deviation of each filter in FunASR's training data.
constexpr std::array<float, kFunAsrMels> kShifts = {
    -8.311879F, -8.600912F, -9.615928F, -10.43595F, -11.21292F, -11.88333F, -12.36243F, -12.63706F,
    -12.8818F,  -12.83066F, -12.89103F, -12.95666F, -13.19763F, -13.40598F, -13.49113F, -13.5546F,
    -13.55639F, -13.51915F, -13.68284F, -13.53289F, -13.42107F, -13.65519F, -13.50713F, -13.75251F,
    -13.76715F, -13.87408F, -13.73109F, -13.70412F, -13.56073F, -13.53488F, -13.54895F, -13.56228F,
    -13.59408F, -13.62047F, -13.64198F, -13.66109F, -13.62669F, -13.58297F, -13.57387F, -13.4739F,
    -13.53063F, -13.48348F, -13.61047F, -13.64716F, -13.71546F, -13.79184F, -13.90614F, -14.03098F,
    -14.18205F, -14.35881F, -14.48419F, -14.60172F, -14.70591F, -14.83362F, -14.92122F, -15.00622F,
    -15.05122F, -15.03119F, -14.99028F, -14.92302F, -14.86927F, -14.82691F, -14.7972F,  -14.76909F,
    -14.71356F, -14.61277F, -14.51696F, -14.42252F, -14.36405F, -14.30451F, -14.23161F, -14.19851F,
    -14.16633F, -14.15649F, -14.10504F, -13.99518F, -13.79562F, -13.3996F,  -12.7767F,  -11.71208F};
constexpr std::array<float, kFunAsrMels> kScales = {
    0.155775F,  0.154484F,  0.1527379F, 0.1518718F, 0.1506028F, 0.1489256F, 0.147067F,  0.1447061F,
    0.1436307F, 0.1443568F, 0.1451849F, 0.1455157F, 0.1452821F, 0.1445717F, 0.1439195F, 0.1435867F,
    0.1436018F, 0.1438781F, 0.1442086F, 0.1448844F, 0.1454756F, 0.145663F,  0.146268F,  0.1467386F,
    0.1472724F, 0.147664F,  0.1480913F, 0.1483739F, 0.1488841F, 0.1493636F, 0.1497088F, 0.1500379F,
    0.1502916F, 0.1505389F, 0.1506787F, 0.1507102F, 0.1505992F, 0.1505445F, 0.1505938F, 0.1508133F,
    0.1509569F, 0.1512396F, 0.1514625F, 0.1516195F, 0.1516156F, 0.1515561F, 0.1514966F, 0.1513976F,
    0.1512612F, 0.151076F,  0.1510596F, 0.1510431F, 0.151077F,  0.1511168F, 0.1511917F, 0.151023F,
    0.1508045F, 0.1505885F, 0.1503493F, 0.1502373F, 0.1501726F, 0.1500762F, 0.1500065F, 0.1499782F,
    0.150057F,  0.1502658F, 0.150469F,  0.1505335F, 0.1505505F, 0.1505328F, 0.1504275F, 0.1502438F,
    0.1499674F, 0.1497118F, 0.1494661F, 0.1493102F, 0.1493681F, 0.1495501F, 0.1499738F, 0.1509654F};

std::vector<float> cosine_window(double mean, double period, double gain) {
  std::vector<float> window(kFrame);
  for (int i = 0; i < kFrame; ++i) {
    window[i] = static_cast<float>(
        gain * (mean - (1 - mean) * std::cos(2 * std::numbers::pi * i / period)));
  }
  return window;
}

// Fills in the filters from weight(filter, hertz).
template <class Weight>
FilterBankSpec with_filters(FilterBankSpec spec, Weight weight) {
  for (int filter = 0; filter < spec.mels; ++filter) {
    for (int bin = 0; bin <= spec.dft_size / 2; ++bin) {
      const double hertz = static_cast<double>(bin) * kSampleRate / spec.dft_size;
      const double value = hertz < kNyquist ? weight(filter, hertz) : 0;
      spec.filters.push_back(static_cast<float>(std::max(value, 0.0)));
    }
  }
  return spec;
}

}  // namespace

FilterBankSpec funasr_filter_bank() {
  const auto mel = [](double hertz) { return 1127 * std::log1p(hertz / 700); };
  const double lowest = mel(20);
  const double spacing = (mel(kNyquist) - lowest) / (kFunAsrMels + 1);
  constexpr double kFullScale = 32768;  // Kaldi counts in 16-bit steps
  return with_filters({.remove_mean = true,
                       .preemphasis = 0.97F,
                       .window = cosine_window(0.54, kFrame - 1, kFullScale),
                       .dft_size = 512,
                       .mels = kFunAsrMels,
                       .floor = std::numeric_limits<float>::epsilon()},
                      [&](int filter, double hertz) {
                        return 1 - std::abs((mel(hertz) - lowest) / spacing - filter - 1);
                      });
}

Cmvn funasr_cmvn(int stacked) {
  Cmvn cmvn;
  for (int i = 0; i < stacked; ++i) {
    cmvn.shift.insert(cmvn.shift.end(), kShifts.begin(), kShifts.end());
    cmvn.scale.insert(cmvn.scale.end(), kScales.begin(), kScales.end());
  }
  return cmvn;
}

Cmvn read_cmvn(const TensorSet& tensors, int stacked) {
  const Shape shape = {stacked * kFunAsrMels};
  const auto read = [&](const char* name) {
    const bool fits = tensors.contains(name) && tensors.get(name).shape == shape;
    return fits ? tensors.get(name, shape).floats() : std::vector<float>();
  };
  Cmvn cmvn = {read("cmvn.shift"), read("cmvn.scale")};
  const bool sound = !cmvn.shift.empty() && !cmvn.scale.empty() &&
                     std::ranges::all_of(cmvn.scale, [](float scale) { return scale > 0; });
  return sound ? cmvn : funasr_cmvn(stacked);
}

FilterBankSpec whisper_filter_bank(int mels) {
  // Slaney's scale: linear up to 15 mels at 1 kHz, and logarithmic above.
  const double log_step = std::log(6.4) / 27;
  const double highest = 15 + std::log(kNyquist / 1000) / log_step;
  std::vector<double> corners(mels + 2);
  for (int i = 0; i < mels + 2; ++i) {
    const double mel = highest * i / (mels + 1);
    corners[i] = mel < 15 ? mel * 200 / 3 : 1000 * std::exp((mel - 15) * log_step);
  }
  return with_filters(
      {.window = cosine_window(0.5, kFrame, 1), .dft_size = kFrame, .mels = mels, .floor = 1e-10F},
      [&](int filter, double hertz) {
        const double* f = &corners[filter];
        return std::min((hertz - f[0]) / (f[1] - f[0]), (f[2] - hertz) / (f[2] - f[1])) * 2 /
               (f[2] - f[0]);
      });
}

}  // namespace harken
