/* All that differs between Open MPI 4.1 and 5.0.
 * A symbol that only one of them has is weak, so that a build still loads in the other, and can say why it declines. */
#pragma once

#include "ompi_config.h"

#include "opal/constants.h"
#include "opal/mca/mpool/mpool.h"
#include "opal/util/info.h"

#if OMPI_MAJOR_VERSION == 4 && OMPI_MINOR_VERSION == 1

#include "ompi/group/group.h"
#include "opal/runtime/opal_params.h"

#pragma weak ompi_group_get_proc_ptr_raw
#pragma weak opal_cuda_support

#define FARSIDE_MPOOL_VERSION MCA_MPOOL_BASE_VERSION_3_0_0

enum { ompi_aligns_alloc_mem = false, longest_subscribed_key = OPAL_MAX_INFO_KEY - sizeof OPAL_INFO_SAVE_PREFIX };

typedef char* info_text;

static inline bool read_info(opal_info_t* info, const char* key, char* value, int capacity) {
  int found = 0;
  opal_info_get(info, key, capacity - 1, value, &found);
  return found;
}

/* osc_finalize comes early enough. */
static inline void call_before_teardown(void (*callback)(void*)) { (void)callback; }

/* A CUDA-aware 4.1 takes device pointers, but has no interface through which a component could follow it. */
static inline bool ompi_hides_its_devices(void) { return opal_cuda_support; }

static inline const char* accelerator_name(void) { return "null"; }

static inline int accelerator_check_address(const void* address) {
  (void)address;
  return 0;
}

static inline int accelerator_copy(void* to, const void* from, size_t bytes) {
  (void)to, (void)from, (void)bytes;
  return OPAL_ERR_NOT_SUPPORTED;
}

#elif OMPI_MAJOR_VERSION == 5 && OMPI_MINOR_VERSION == 0

#include "opal/mca/accelerator/base/base.h"
#include "opal/runtime/opal.h"

#pragma weak opal_accelerator
#pragma weak opal_accelerator_base_selected_component
#pragma weak opal_finalize_append_cleanup

#define FARSIDE_MPOOL_VERSION MCA_MPOOL_BASE_VERSION_3_1_0

enum { ompi_aligns_alloc_mem = true, longest_subscribed_key = OPAL_MAX_INFO_KEY };

typedef const char* info_text;

static inline bool read_info(opal_info_t* info, const char* key, char* value, int capacity) {
  opal_cstring_t* text = NULL;
  int found = 0;
  opal_info_get(info, key, &text, &found);
  if (!found) return false;
  snprintf(value, (size_t)capacity, "%s", text->string);
  OBJ_RELEASE(text);
  return true;
}

/* Once MPI has started. Clean-ups run newest first, so this precedes those of windows, communicators and requests. */
static inline void call_before_teardown(void (*callback)(void*)) {
  opal_finalize_append_cleanup(callback, "farside", NULL);
}

static inline bool ompi_hides_its_devices(void) { return false; }

static inline const char* accelerator_name(void) {
  return opal_accelerator_base_selected_component.base_version.mca_component_name;
}

static inline int accelerator_check_address(const void* address) {
  int device = MCA_ACCELERATOR_NO_DEVICE_ID;
  uint64_t flags = 0;
  return opal_accelerator.check_addr(address, &device, &flags);
}

static inline int accelerator_copy(void* to, const void* from, size_t bytes) {
  return opal_accelerator.mem_copy(MCA_ACCELERATOR_NO_DEVICE_ID, MCA_ACCELERATOR_NO_DEVICE_ID, to, from, bytes,
                                   MCA_ACCELERATOR_TRANSFER_UNSPEC);
}

#else
#error "Farside needs Open MPI 4.1 or 5.0"
#endif
