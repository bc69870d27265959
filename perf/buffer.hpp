#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>

namespace bench {

template <class Element>
using Buffer = std::unique_ptr<Element[], void (*)(void*)>;

// Uninitialised heap memory. It starts on a page, so that copy speed does not depend on what each MPI left in the heap.
template <class Element>
Buffer<Element> heap_buffer(std::size_t count) {
  constexpr std::size_t kPage = 4096;
  void* memory = std::aligned_alloc(kPage, (count * sizeof(Element) / kPage + 1) * kPage);
  if (memory == nullptr) throw std::bad_alloc();
  return {static_cast<Element*>(memory), std::free};
}

}  // namespace bench
