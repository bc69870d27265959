// Compiles a kernel for each instruction set, and picks one for the processor at hand.
#pragma once

#include <type_traits>

namespace farside {

template <auto Kernel, class... Arguments>
[[gnu::flatten]] void run_baseline(Arguments... arguments) {
  Kernel(arguments...);
}

#ifdef __x86_64__
template <auto Kernel, class... Arguments>
[[gnu::flatten, gnu::target("avx2")]] void run_avx2(Arguments... arguments) {
  Kernel(arguments...);
}

template <auto Kernel, class... Arguments>
[[gnu::flatten, gnu::target("avx512f,avx512bw")]] void run_avx512(Arguments... arguments) {
  Kernel(arguments...);
}
#endif

template <auto Kernel, auto WideKernel, auto WidestKernel, class... Arguments>
auto best_version_of(void (*)(Arguments...)) {
#ifdef __x86_64__
  __builtin_cpu_init();
  if constexpr (!std::is_null_pointer_v<decltype(WidestKernel)>) {
    // The processors from before VBMI2 lower their clock for such vectors, which would slow the program down.
    if (__builtin_cpu_supports("avx512vbmi2")) return &run_avx512<WidestKernel, Arguments...>;
  }
  if (__builtin_cpu_supports("avx2")) return &run_avx2<WideKernel, Arguments...>;
#endif
  return &run_baseline<Kernel, Arguments...>;
}

// WideKernel may use vectors of 32 bytes, and WidestKernel of 64.
template <auto Kernel, auto WideKernel = Kernel, auto WidestKernel = nullptr>
auto best_version() {
  return best_version_of<Kernel, WideKernel, WidestKernel>(Kernel);
}

}  // namespace farside
