#include "backends/cpu/instruction_sets.h"

#include <cstdint>

#ifdef __x86_64__
#include <cpuid.h>
#endif
#ifdef __linux__
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace harken::cpu {
namespace {

#ifdef __x86_64__

struct Leaf {
  uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;
};

// All zeros if the processor lacks that leaf.
Leaf cpuid(uint32_t leaf, uint32_t subleaf) {
  Leaf result;
  __get_cpuid_count(leaf, subleaf, &result.eax, &result.ebx, &result.ecx, &result.edx);
  return result;
}

bool has_all(uint32_t flags, uint32_t wanted) { return (flags & wanted) == wanted; }

// The registers that the operating system saves.
uint32_t saved_state() {
  if (!has_all(cpuid(1, 0).ecx, bit_OSXSAVE)) return 0;
  uint32_t low = 0;
  uint32_t high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

// Linux lets a process use AMX only once it has asked, since signal frames grow by 8 KB.
bool may_use_amx() {
#ifdef __linux__
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return true;
#endif
}

bool is_zen5_or_later() {
  constexpr uint32_t kExtendedFamily = 0xB;
  return cpuid(0, 0).ebx == signature_AMD_ebx && (cpuid(1, 0).eax >> 20 & 0xFF) >= kExtendedFamily;
}

std::vector<InstructionSet> native_instruction_sets() {
  constexpr uint32_t kAvxState = 0x6;
  constexpr uint32_t kAvx512State = 0xE0;
  constexpr uint32_t kTileState = 0x60000;
  constexpr uint32_t kAmxBf16TileAndInt8 = 1 << 22 | 3 << 24;
  constexpr uint32_t kAvxVnni = 1 << 4;
  const Leaf basic = cpuid(1, 0);
  const Leaf extended = cpuid(7, 0);
  const uint32_t state = saved_state();
  const bool has_avx2 = has_all(state, kAvxState) &&
                        has_all(basic.ecx, bit_SSE4_2 | bit_AVX | bit_FMA | bit_F16C) &&
                        has_all(extended.ebx, bit_AVX2 | bit_BMI | bit_BMI2);
  const bool has_avx512 =
      has_avx2 && has_all(state, kAvx512State) &&
      has_all(extended.ebx, bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW);
  const bool has_vnni = has_avx512 && has_all(extended.ecx, bit_AVX512VNNI);

  std::vector<InstructionSet> sets;
  if (has_vnni && has_all(state, kTileState) && has_all(extended.edx, kAmxBf16TileAndInt8) &&
      may_use_amx()) {
    sets.push_back({"amx", "AMX", row_kernels(RowTarget::kAvx512), avx512_bw::multiply_f32,
                    avx512::multiply_int16, amx::multiply_int8, 128, 16, 1e12, nullptr,
                    amx::multiply_bf16});
  }
  if (has_vnni && is_zen5_or_later()) {
    sets.push_back({"avx512-zen5", "AVX-512 VNNI", row_kernels(RowTarget::kAvx512),
                    avx512_bw::multiply_f32, zen5::multiply_int16, avx512::multiply_int8, 128, 6,
                    8e11});
  }
  if (has_vnni) {
    sets.push_back({"avx512-vnni", "AVX-512 VNNI", row_kernels(RowTarget::kAvx512),
                    avx512_bw::multiply_f32, avx512::multiply_int16, avx512::multiply_int8, 128, 6,
                    5e11});
  }
  if (has_avx2 && extended.eax >= 1 && has_all(cpuid(7, 1).eax, kAvxVnni)) {
    sets.push_back({"avx-vnni", "AVX-VNNI", row_kernels(RowTarget::kAvx2), avx2::multiply_f32,
                    avx_vnni::multiply_int16, avx_vnni::multiply_int8, 128, 6, 3e11});
  }
  if (has_avx512) {
    sets.push_back({"avx512", "AVX-512", row_kernels(RowTarget::kAvx512), avx512_bw::multiply_f32,
                    avx512_bw::multiply_int16, avx512_bw::multiply_int8, 0, 10, 2e11,
                    avx512_bw::set_aside});
  }
  if (has_avx2) {
    sets.push_back({"avx2", "AVX2", row_kernels(RowTarget::kAvx2), avx2::multiply_f32,
                    avx2::multiply_int16, avx2::multiply_int8, 0, 5, 2e11, avx2::set_aside});
  }
  if (has_all(basic.ecx, bit_SSSE3)) {
    sets.push_back({"ssse3", "SSSE3", row_kernels(RowTarget::kSsse3), portable::multiply_f32,
                    ssse3::multiply_int16, ssse3::multiply_int8, 0, 2, 5e10, ssse3::set_aside});
  }
  return sets;
}

#elif defined(__aarch64__)

bool has_dot_product() {
#if defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__ARM_FEATURE_DOTPROD)
  return true;
#else
  return false;
#endif
}

std::vector<InstructionSet> native_instruction_sets() {
  if (!has_dot_product()) return {};
  return {{"neon-dot", "NEON dot product", row_kernels(RowTarget::kBaseline), neon::multiply_f32,
           neon::multiply_int16, neon::multiply_int8, 0, 5, 1.5e11}};
}

#else

std::vector<InstructionSet> native_instruction_sets() { return {}; }

#endif

}  // namespace

std::vector<InstructionSet> usable_instruction_sets() {
  std::vector<InstructionSet> sets = native_instruction_sets();
  sets.push_back({"portable", "portable code", row_kernels(RowTarget::kBaseline),
                  portable::multiply_f32, portable::multiply_int16, portable::multiply_int8, 0, 2,
                  2e10});
  return sets;
}

}  // namespace harken::cpu
