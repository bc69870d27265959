/* The test accelerator's memory is the process's own, at addresses that no CPU maps: any load or store there crashes.
 */
#pragma once

#include <stdint.h>

#define DEVICE_OFFSET ((intptr_t)1 << 52)

static inline void* on_device(const void* host) { return (void*)((intptr_t)host + DEVICE_OFFSET); }
static inline int is_on_device(const void* address) { return (intptr_t)address / DEVICE_OFFSET == 1; }
static inline void* on_host(const void* address) {
  return (void*)((intptr_t)address - (is_on_device(address) ? DEVICE_OFFSET : 0));
}
