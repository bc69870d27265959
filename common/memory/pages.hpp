// What the kernel knows of the pages behind a range, which starts on a page. Neither call allocates.
#pragma once

#include <cstddef>
#include <span>

namespace farside {

// How far it is to the first page that nobody has touched.
size_t touched_prefix(std::span<std::byte> range);
// Whether this process has touched all pages, and they lie on the NUMA node of this thread.
bool is_on_this_node(std::span<std::byte> range);

}  // namespace farside
