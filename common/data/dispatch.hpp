// Compiles a kernel for each instruction set, and picks one for the processor at hand.
#pragma once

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
#endif

template <auto Kernel, auto WideKernel, class... Arguments>
auto best_version_of(void (*)(Arguments...)) {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2")) return &run_avx2<WideKernel, Arguments...>;
#endif
  return &run_baseline<Kernel, Arguments...>;
}

// WideKernel may use vectors of 32 bytes.
template <auto Kernel, auto WideKernel = Kernel>
auto best_version() {
  return best_version_of<Kernel, WideKernel>(Kernel);
}

}  // namespace farside
