// The few PTX instructions that the kernels need. All that differs between architectures is here.
#pragma once

#include <cstdint>

namespace harken::cuda {

// A kernel may start while earlier ones still run (sm_90 on). Until this call it may read only
// what no kernel writes (weights, norms, taps and spans), and may write nothing but shared memory.
// Every block makes the call, so that a kernel's end implies the end of all before it. Thus only
// the last of those can still be running, on which Launch::touches_caches builds.
__device__ inline void await_inputs() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

__device__ inline uint8_t* dynamic_shared() {
  extern __shared__ __align__(1024) uint8_t bytes[];
  return bytes;
}

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

__device__ inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Stops the assembler from moving the loads before this point down to just before their use.
__device__ inline void pin_loads() { __syncwarp(); }

// Not marked read-only, which would let it pass pin_loads().
__device__ inline uint4 load_weights(const void* address) {
  uint4 value;
#if __CUDA_ARCH__ >= 700
  asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
#else
  asm volatile("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];"
#endif
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "l"(address));
  return value;
}

template <class T>
__device__ T load_shared(uint32_t address) {
  return *static_cast<const T*>(__cvta_shared_to_generic(address));
}

// sum + the products of four pairs of signed bytes.
__device__ inline int dot_bytes(int a, int b, int sum) {
#if __CUDA_ARCH__ >= 610
  return __dp4a(a, b, sum);
#else
  asm("vmad.s32.s32.s32 %0, %1.b0, %2.b0, %0;\n vmad.s32.s32.s32 %0, %1.b1, %2.b1, %0;\n"
      "vmad.s32.s32.s32 %0, %1.b2, %2.b2, %0;\n vmad.s32.s32.s32 %0, %1.b3, %2.b3, %0;"
      : "+r"(sum)
      : "r"(a), "r"(b));
  return sum;
#endif
}

#if __CUDA_ARCH__ >= 750
// Four blocks of 8 rows by 16 bytes. Lane i names row i % 8 of block i / 8.
__device__ inline void load_fragments(uint32_t (&out)[4], uint32_t address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(address)
               : "memory");
}

__device__ inline void load_fragments_transposed(uint32_t (&out)[4], uint32_t address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(address)
               : "memory");
}

// sums[16, 8] += a[16, 32 bytes] b[8, 32 bytes]: int8 for integer sums, bf16 for float ones.
// A lane holds columns 2 (lane % 4) and the next, of rows lane / 4 and 8 below it.
__device__ inline void mma(int (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+r"(sums[i % 2 * 2]), "+r"(sums[i % 2 * 2 + 1])
        : "r"(a[i]), "r"(i < 2 ? b0 : b1));
  }
#endif
}

#endif

#if __CUDA_ARCH__ >= 800
__device__ inline void mma(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// sum + the products of four signed 16-bit numbers and four signed bytes.
__device__ inline int dot_shorts(uint2 shorts, uint32_t bytes, int sum) {
  const auto word = [](uint32_t bits) { return static_cast<int>(bits); };
  return __dp2a_hi(word(shorts.y), word(bytes), __dp2a_lo(word(shorts.x), word(bytes), sum));
}

// Ends a group of this thread's copies.
__device__ inline void group_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all but this thread's latest kPending groups.
template <int kPending>
__device__ void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

#endif

// Starts to copy 16 bytes to shared memory, or zeros if `valid` is false.
__device__ inline void start_copy(uint32_t to, const void* from, bool valid) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
               "r"(valid ? 16 : 0)
               : "memory");
#else
  *static_cast<uint4*>(__cvta_shared_to_generic(to)) =
      valid ? __ldcg(static_cast<const uint4*>(from)) : uint4{};
#endif
}

// __syncthreads() for part of a block. Barrier 0 is that function's own.
template <int kThreads>
__device__ void meet(int barrier) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "n"(kThreads) : "memory");
}

// Waits for the copies of the whole block.
__device__ inline void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// Keeps the compiler from moving a register's other uses in among the wgmmas.
template <class Word>
__device__ void pin_register(Word& word) {
  asm volatile("" : "+r"(word)::"memory");
}

__device__ inline void pin_register(float& value) { asm volatile("" : "+f"(value)::"memory"); }

// Shows what this thread wrote in shared memory to wgmma and to bulk copies.
__device__ inline void publish_shared() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}
__device__ inline void begin_wgmmas() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void end_wgmmas() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int kPending>
__device__ void await_wgmmas() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// clang-format off
#define HARKEN_NAMES_32 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15" \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define HARKEN_NAMES_48 HARKEN_NAMES_32 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define HARKEN_NAMES_64 HARKEN_NAMES_48 \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define HARKEN_NAMES_128 HARKEN_NAMES_64 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76" \
  ", %77, %78, %79, %80, %81, %82, %83, %84, %85, %86, %87, %88, %89" \
  ", %90, %91, %92, %93, %94, %95, %96, %97, %98, %99, %100, %101, %102" \
  ", %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, %115" \
  ", %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define HARKEN_4(i) "+r"(sums[i]), "+r"(sums[i + 1]), "+r"(sums[i + 2]), "+r"(sums[i + 3])
#define HARKEN_16(i) HARKEN_4(i), HARKEN_4(i + 4), HARKEN_4(i + 8), HARKEN_4(i + 12)
#define HARKEN_WGMMA(shape, names, operands, ...)                                              \
  asm volatile("wgmma.mma_async.sync.aligned." shape " {" names "}, " operands ", 1;"           \
               : __VA_ARGS__ : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(descriptor))

// Names 64-byte rows in shared memory, with that swizzle, in groups of eight that are kGap bytes
// apart. `place` is their address over 16.
template <int kGap = 512>
__device__ uint64_t describe_rows(uint32_t place) {
  return 2ULL << 62 | uint64_t{kGap / 16} << 32 | place;
}

// Starts sums[16, 2 kSums] += a[16, 32 bytes] b[2 kSums, 32 bytes] in int8, in each of four warps.
// `a` and each four sums lie as for mma(), and `b` is a place for describe_rows().
template <int kSums>
__device__ void wgmma(int (&sums)[kSums], const uint32_t (&a)[4], uint32_t b) {
  const uint64_t descriptor = describe_rows(b);
  if constexpr (kSums == 32) {
    HARKEN_WGMMA("m64n64k32.s32.s8.s8", HARKEN_NAMES_32, "{%32, %33, %34, %35}, %36",
                 HARKEN_16(0), HARKEN_16(16));
  } else if constexpr (kSums == 48) {
    HARKEN_WGMMA("m64n96k32.s32.s8.s8", HARKEN_NAMES_48, "{%48, %49, %50, %51}, %52",
                 HARKEN_16(0), HARKEN_16(16), HARKEN_16(32));
  } else {
    static_assert(kSums == 64);
    HARKEN_WGMMA("m64n128k32.s32.s8.s8", HARKEN_NAMES_64, "{%64, %65, %66, %67}, %68",
                 HARKEN_16(0), HARKEN_16(16), HARKEN_16(32), HARKEN_16(48));
  }
}
// The same with the four warps' 64 rows of `a` in shared memory too. Unless `adds`, sums start anew.
template <int kGap>
__device__ void wgmma(int (&sums)[64], uint32_t a, uint32_t b, bool adds) {
  asm volatile("{.reg .pred p; setp.ne.s32 p, %66, 0; "
               "wgmma.mma_async.sync.aligned.m64n128k32.s32.s8.s8 {" HARKEN_NAMES_64 "}, %64, %65, p;}"
               : HARKEN_16(0), HARKEN_16(16), HARKEN_16(32), HARKEN_16(48)
               : "l"(describe_rows<kGap>(a)), "l"(describe_rows(b)), "r"(adds ? 1 : 0));
}

template <int kGap>
__device__ void wgmma(int (&sums)[32], uint32_t a, uint32_t b, bool adds) {
  asm volatile("{.reg .pred p; setp.ne.s32 p, %34, 0; "
               "wgmma.mma_async.sync.aligned.m64n64k32.s32.s8.s8 {" HARKEN_NAMES_32 "}, %32, %33, p;}"
               : HARKEN_16(0), HARKEN_16(16)
               : "l"(describe_rows<kGap>(a)), "l"(describe_rows(b)), "r"(adds ? 1 : 0));
}

template <int kGap>
__device__ void wgmma(int (&sums)[128], uint32_t a, uint32_t b, bool adds) {
  asm volatile("{.reg .pred p; setp.ne.s32 p, %130, 0; "
               "wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 {" HARKEN_NAMES_128 "}, %128, %129, p;}"
               : HARKEN_16(0), HARKEN_16(16), HARKEN_16(32), HARKEN_16(48),
                 HARKEN_16(64), HARKEN_16(80), HARKEN_16(96), HARKEN_16(112)
               : "l"(describe_rows<kGap>(a)), "l"(describe_rows(b)), "r"(adds ? 1 : 0));
}

#define HARKEN_TILE(n) "+f"(sums[n][0]), "+f"(sums[n][1]), "+f"(sums[n][2]), "+f"(sums[n][3])
#define HARKEN_TILES(n) HARKEN_TILE(n), HARKEN_TILE(n + 1), HARKEN_TILE(n + 2), HARKEN_TILE(n + 3)

// The two below are in bf16, with the 128-byte swizzle: eight rows lie as blocks of 64 columns.
template <int kGap>
__device__ uint64_t describe_wide_rows(uint32_t place) {
  return 1ULL << 62 | uint64_t{kGap / 16} << 32 | (place + (1024 / 16 << 16));
}

// Starts sums[16, 64] (+)= a[16, 16] b[64, 16] in each of four warps, whose rows follow each other.
template <int kGap>
__device__ void score_wgmma(float (&sums)[8][4], uint32_t a, uint32_t b, bool adds) {
  asm volatile("{.reg .pred p; setp.ne.s32 p, %34, 0; wgmma.mma_async.sync.aligned.m64n64k16"
               ".f32.bf16.bf16 {" HARKEN_NAMES_32 "}, %32, %33, p, 1, 1, 0, 0;}"
               : HARKEN_TILES(0), HARKEN_TILES(4)
               : "l"(describe_wide_rows<kGap>(a)), "l"(describe_wide_rows<kGap>(b)), "r"(adds ? 1 : 0));
}

// Starts sums[16, kColumns] += a[16, 16] b[16, kColumns]. The last tile of `sums` is left alone.
template <int kColumns>
__device__ void mix_wgmma(float (&sums)[kColumns / 8 + 1][4], const uint32_t (&a)[4], uint32_t b) {
  const uint64_t descriptor = describe_wide_rows<16 * kColumns>(b);
  if constexpr (kColumns == 64) {
    HARKEN_WGMMA("m64n64k16.f32.bf16.bf16", HARKEN_NAMES_32, "{%32, %33, %34, %35}, %36, 1, 1, 1",
                 HARKEN_TILES(0), HARKEN_TILES(4));
  } else {
    HARKEN_WGMMA("m64n128k16.f32.bf16.bf16", HARKEN_NAMES_64, "{%64, %65, %66, %67}, %68, 1, 1, 1",
                 HARKEN_TILES(0), HARKEN_TILES(4), HARKEN_TILES(8), HARKEN_TILES(12));
  }
}
// clang-format on

// Four warps together change how many registers each of their threads has.
template <int kCount>
__device__ void keep_registers() {
  if constexpr (kCount < 128) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
  }
}

// A barrier in shared memory. Its phase ends with `arrivals` arrivals.
__device__ inline void set_up_barrier(uint64_t* barrier, uint32_t arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(barrier)),
               "r"(arrivals)
               : "memory");
}

// Waits until the phase of this parity is over. The one before the first has parity 1.
__device__ inline void await_phase(uint64_t* barrier, uint32_t parity) {
  asm volatile(
      "{.reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra "
      "again;}" ::"r"(shared_address(barrier)),
      "r"(parity)
      : "memory");
}

__device__ inline void arrive_at(uint64_t* barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(barrier))
               : "memory");
}

// Arrives at the barrier, whose phase then also waits for this many bytes to be delivered.
__device__ inline void expect_bytes(uint64_t* barrier, uint32_t bytes) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(barrier)),
      "r"(bytes)
      : "memory");
}

// expect_bytes(), and a copy to shared memory that delivers them.
__device__ inline void start_bulk_copy(uint32_t to, const void* from, uint32_t bytes,
                                       uint64_t* barrier) {
  expect_bytes(barrier, bytes);
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(to),
      "l"(from), "r"(bytes), "r"(shared_address(barrier))
      : "memory");
}

// The two halves of a meeting of the whole cluster, which orders only the setting up of barriers.
__device__ inline void arrive_at_cluster() {
  asm volatile("fence.mbarrier_init.release.cluster;\n barrier.cluster.arrive.relaxed.aligned;" ::
                   : "memory");
}
__device__ inline void await_cluster() {
  asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
}

// The same place in the shared memory of the cluster's block `rank`.
__device__ inline uint32_t in_block(uint32_t rank, const void* pointer) {
  uint32_t address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address)
      : "r"(shared_address(pointer)), "r"(rank));
  return address;
}

// Delivers a value to that block, and counts it at that block's barrier.
__device__ inline void send(uint32_t rank, void* to, uint32_t value, uint64_t* barrier) {
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];" ::"r"(
                   in_block(rank, to)),
               "r"(value), "r"(in_block(rank, barrier))
               : "memory");
}
__device__ inline void send(uint32_t rank, void* to, uint4 value, uint64_t* barrier) {
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.u32 [%0], {%1, %2, %3, %4}, "
      "[%5];" ::"r"(in_block(rank, to)),
      "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w), "r"(in_block(rank, barrier))
      : "memory");
}

// pack_bf16() of max_or_nan(value, 0).
__device__ inline uint32_t pack_relu(float low, float high) {
  uint32_t pair;
  asm("cvt.rn.relu.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
#endif

// Two bf16 values, `low` first in memory.
__device__ inline uint32_t pack_bf16(float low, float high) {
#if __CUDA_ARCH__ >= 800
  uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  __builtin_unreachable();  // the host gives these cards no bf16 matrix
#endif
}

// Unlike fmaxf, this keeps a NaN.
__device__ inline float max_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  float result;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
#else
  return a > b || a != a ? a : b;
#endif
}

// The larger halves of two pairs of bf16 that are not negative. It keeps a NaN.
__device__ inline uint32_t max_pairs(uint32_t a, uint32_t b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
#else
  __builtin_unreachable();
#endif
}

__device__ inline uint32_t warp_max(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(~0U, value);
#else
  for (int gap = 16; gap > 0; gap /= 2) value = max(value, __shfl_xor_sync(~0U, value, gap));
  return value;
#endif
}

__device__ inline float fast_exp2(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

// Good to eleven bits.
__device__ inline float fast_tanh(float x) {
#if __CUDA_ARCH__ >= 800
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
#else
  __builtin_unreachable();
#endif
}

// The two stores below are predicated, since a branch for each row would stop an epilogue's rows
// from overlapping.
template <int kWords>
__device__ void store_if(bool wanted, void* address, const uint32_t (&words)[kWords]) {
  const int flag = wanted;
  if constexpr (kWords == 1) {
    if (wanted) *static_cast<uint32_t*>(address) = words[0];
  } else if constexpr (kWords == 2) {
    asm volatile(
        "{.reg .pred p; setp.ne.s32 p, %0, 0; @p st.global.v2.u32 [%1], {%2, %3};}" ::"r"(flag),
        "l"(address), "r"(words[0]), "r"(words[1]));
  } else {
    asm volatile(
        "{.reg .pred p; setp.ne.s32 p, %0, 0; @p st.global.v4.u32 [%1], {%2, %3, %4, %5};}" ::"r"(
            flag),
        "l"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]));
  }
}

#if __CUDA_ARCH__ >= 900
__device__ inline void add_in_memory(bool wanted, float* address, float4 value) {
  const int flag = wanted;
  asm volatile(
      "{.reg .pred p; setp.ne.s32 p, %0, 0; @p red.global.add.v4.f32 [%1], {%2, %3, %4, %5};}" ::
          "r"(flag),
      "l"(address), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w));
}
#endif

}  // namespace harken::cuda
