// Plain loops, vectorised by the compiler for the widest registers that the processor has.
#pragma once

namespace harken {

#ifdef __x86_64__

namespace wide_vectors {

template <class Loop>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl"), gnu::flatten]] auto avx512(Loop loop) {
  return loop();
}

template <class Loop>
[[gnu::target("avx2,fma"), gnu::flatten]] auto avx2(Loop loop) {
  return loop();
}

}  // namespace wide_vectors

#endif

// Returns loop(), which is compiled once for each width together with all that it calls. It should
// capture by value, so that the compiler knows that its stores change none of its bounds.
template <class Loop>
auto with_wide_vectors(Loop loop) {
#ifdef __x86_64__
  // Every processor with BW has the other parts too.
  if (__builtin_cpu_supports("avx512bw")) return wide_vectors::avx512(loop);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return wide_vectors::avx2(loop);
  }
#endif
  return loop();
}

}  // namespace harken
