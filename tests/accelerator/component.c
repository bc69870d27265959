/* mca_accelerator_unmapped.so, for Open MPI 5. It has what Farside needs, and what pml/ob1 needs to start. */
#include "opal_config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "device_address.h"
#include "opal/constants.h"
#include "opal/mca/accelerator/accelerator.h"

static void forbid_progress_thread(void) {
  char name[16] = "";
  prctl(PR_GET_NAME, name);
  if (strcmp(name, "farside") != 0) return;
  fputs("the progress thread has called the accelerator\n", stderr);
  abort();
}

static int check_address(const void* address, int* device, uint64_t* flags) {
  forbid_progress_thread();
  *device = is_on_device(address) ? 0 : MCA_ACCELERATOR_NO_DEVICE_ID;
  *flags = 0;
  return is_on_device(address);
}

static int copy(int to_device, int from_device, void* to, const void* from, size_t bytes,
                opal_accelerator_transfer_type_t direction) {
  (void)to_device, (void)from_device, (void)direction;
  forbid_progress_thread();
  /* The first page stands for memory that the device has lost. */
  const uintptr_t page = 4096;
  if ((uintptr_t)on_host(to) < page || (uintptr_t)on_host(from) < page) return OPAL_ERROR;
  memcpy(on_host(to), on_host(from), bytes);
  return OPAL_SUCCESS;
}

static int create_stream(int device, opal_accelerator_stream_t** stream) {
  (void)device;
  *stream = OBJ_NEW(opal_accelerator_stream_t);
  return OPAL_SUCCESS;
}

static int create_event(int device, opal_accelerator_event_t** event) {
  (void)device;
  *event = OBJ_NEW(opal_accelerator_event_t);
  return OPAL_SUCCESS;
}

static int change_registration(int device, void* memory) {
  (void)device, (void)memory;
  return OPAL_SUCCESS;
}

static int register_memory(int device, void* memory, size_t bytes) {
  (void)bytes;
  return change_registration(device, memory);
}

static opal_accelerator_base_module_t* init(void) {
  static opal_accelerator_base_module_t module = {.check_addr = check_address,
                                                  .create_stream = create_stream,
                                                  .create_event = create_event,
                                                  .mem_copy = copy,
                                                  .host_register = register_memory,
                                                  .host_unregister = change_registration};
  return &module;
}

static void finalize(opal_accelerator_base_module_t* module) { (void)module; }

opal_accelerator_base_component_t mca_accelerator_unmapped_component = {
    .base_version = {OPAL_ACCELERATOR_BASE_VERSION_1_0_0, .mca_component_name = "unmapped"},
    .accelerator_init = init,
    .accelerator_finalize = finalize,
};
