// From MPI datatypes and ops to layouts, elements and kernels.
#pragma once

#include <array>

#include "common/data/layout.hpp"
#include "common/data/reduce.hpp"
#include "osc/ompi/bridge.h"

namespace farside {

inline std::byte* bytes_at(const void* address) { return static_cast<std::byte*>(const_cast<void*>(address)); }

void load_named_types();
// Before the first window, and after MPI_Init.
void start_compiling_types();
// At the end, for types that are predefined or were never freed.
void drop_compiled_types();

// By farside_type_index(). Opaque for any other type.
extern std::array<Element, 128> named_elements;

inline Element named_element(MPI_Datatype type) {
  const auto index = static_cast<size_t>(farside_type_index(type));
  return index < named_elements.size() ? named_elements[index] : Element::opaque;
}

Element element_of_unnamed(MPI_Datatype type);
Layout layout_of_derived(MPI_Datatype type, farside_count count);

// What a type is made of. Opaque if that is a mixture.
inline Element element_of(MPI_Datatype type) {
  const Element element = named_element(type);
  return element != Element::opaque ? element : element_of_unnamed(type);
}

// Valid while the type is.
[[gnu::always_inline]] inline Layout layout_of(MPI_Datatype type, farside_count count) {
  const size_t size = count > 0 && type ? farside_dense_size(type) : 0;
  return size > 0 || count == 0 ? Layout(bytes_of(size, count)) : layout_of_derived(type, count);
}

}  // namespace farside
