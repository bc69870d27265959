/* What libfarside_order.so shows to the component, which looks it up by name. */
#pragma once

#include <stdint.h>  // NOLINT(modernize-deprecated-headers)

#define FARSIDE_ORDER_SYMBOL "farside_order"

struct farside_order {
  /* Rises at the start and end of each call that may pass something between processes. Accessed atomically. */
  uint64_t calls;
  /* The component's. It stands for the barrier, which is not counted. */
  void (*after_barrier)(void* comm);
};
