/* A window as Open MPI sees it. */
#include "osc/ompi/component.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "ompi/errhandler/errhandler.h"
#include "ompi/runtime/mpiruntime.h"
#include "ompi/win/win.h"
#include "osc/ompi/binding.h"
#include "osc/ompi/versions.h"

struct module {
  ompi_osc_base_module_t super;
  int fortran_handle; /* Kept here after a failed free; see free_window(). */
  size_t size;
  uint64_t tail[];
};

/* A longer module is mapped, so that the parts for ranks that are never used take no memory. */
enum { longest_on_heap = 4096 };

static struct module* new_module(size_t tail_size) {
  const size_t size = sizeof(struct module) + tail_size;
  struct module* module = size <= longest_on_heap
                              ? calloc(1, size)
                              : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (!module || module == MAP_FAILED) return NULL;
  if (size > longest_on_heap) madvise(module, size, MADV_NOHUGEPAGE);
  module->size = size;
  return module;
}

static void free_module(struct module* module) {
  if (module && module->size > longest_on_heap) {
    munmap(module, module->size);
  } else {
    free(module);
  }
}

static struct module* module_of(MPI_Win win) { return (struct module*)win->w_osc_module; }

void* farside_module_tail(MPI_Win win) { return module_of(win)->tail; }

const char* farside_window_name(MPI_Win win) { return win->w_name; }

MPI_Errhandler farside_error_handler(MPI_Win win) { return win->error_handler; }

/* Open MPI's own call costs more than all the rest of making a window. So it runs once for each key, on a stand-in,
 * and the windows share the resulting lists. */
static opal_infosubscriber_t* stand_in;

static info_text on_info(opal_infosubscriber_t* win, info_text key, info_text value) {
  return win == stand_in || farside_on_info((MPI_Win)win, key, value) ? value : NULL;
}

void farside_declare_info(const char* key, const char* initial) {
  if (!stand_in) {
    stand_in = OBJ_NEW(opal_infosubscriber_t);
    stand_in->s_info = NULL;
  }
  /* Open MPI cannot subscribe to a longer key, but still reports it. */
  if (strlen(key) <= longest_subscribed_key) {
    opal_infosubscribe_subscribe(stand_in, (info_text)key, (info_text)initial, on_info);
  }
}

void farside_subscribe(MPI_Win win, const char* key, const char* initial) {
  opal_list_t* callbacks = NULL;
  opal_hash_table_get_value_ptr(&stand_in->s_subscriber_table, key, strlen(key), (void**)&callbacks);
  if (callbacks) {
    OBJ_RETAIN(callbacks);
    opal_hash_table_set_value_ptr(&win->super.s_subscriber_table, key, strlen(key), callbacks);
  }
  if (initial) opal_info_set(win->super.s_info, key, initial);
}

bool farside_read_info(MPI_Win win, const char* key, char* value, int capacity) {
  return !opal_list_is_empty(&win->super.s_info->super) && read_info(win->super.s_info, key, value, capacity);
}

/* Those with a Fortran handle, which Open MPI frees when it ends. */
static atomic_int listed_windows;
static bool is_tearing_down;

bool farside_is_finalizing(void) {
  /* Not the later state, since a session may outlive MPI_Finalize. */
  return is_tearing_down || ompi_mpi_state == OMPI_MPI_STATE_FINALIZE_PAST_COMM_SELF_DESTRUCT;
}

static void end_after_last_window(void) {
  if (is_tearing_down && listed_windows == 0) farside_end();
}

static void on_teardown(void* unused) {
  (void)unused;
  is_tearing_down = true;
  end_after_last_window();
}

void farside_watch_teardown(void) { call_before_teardown(on_teardown); }

void farside_forget_windows(void) {
  if (stand_in) OBJ_RELEASE(stand_in);
  stand_in = NULL;
  is_tearing_down = false;
}

static int free_window(MPI_Win win) {
  struct module* module = module_of(win);
  if (win->w_f_to_c_index < 0) {
    win->w_f_to_c_index = module->fortran_handle;
  } else {
    --listed_windows;
  }
  const int error = farside_on_free(win);
  if (error == MPI_SUCCESS) {
    free_module(module);
  } else {
    /* Open MPI drops the info and the Fortran handle even now, though the window lives on. */
    OBJ_RETAIN(win->super.s_info);
    module->fortran_handle = win->w_f_to_c_index;
    win->w_f_to_c_index = -1;
  }
  end_after_last_window();
  return error;
}

static const ompi_osc_base_module_t calls = {
    .osc_win_shared_query = farside_shared_query,
    .osc_win_attach = farside_attach,
    .osc_win_detach = farside_detach,
    .osc_free = free_window,
    .osc_fence = farside_fence,
    .osc_start = farside_start,
    .osc_complete = farside_complete,
    .osc_post = farside_post,
    .osc_wait = farside_wait,
    .osc_test = farside_win_test,
    .osc_lock = farside_lock,
    .osc_unlock = farside_unlock,
    .osc_lock_all = farside_lock_all,
    .osc_unlock_all = farside_unlock_all,
    .osc_sync = farside_sync,
    .osc_flush = farside_flush,
    .osc_flush_all = farside_flush_all,
    .osc_flush_local = farside_flush_local,
    .osc_flush_local_all = farside_flush_local_all,
};

#define SET_CALL(name) \
  module->super.osc_##name = farside_has_accelerator() ? farside_device_calls.name : farside_##name;

int farside_select(struct ompi_win_t* win, void** base, size_t size, int unit, struct ompi_communicator_t* comm,
                   struct opal_info_t* info, int flavor, int* model) {
  (void)info; /* The window has a copy. */
  struct module* module = new_module(farside_tail_size(comm));
  /* Without a module, this rank still takes part, so that the others fail with it. */
  const int error = farside_on_create(win, base, size, unit, comm, flavor, module ? module->tail : NULL);
  if (error != MPI_SUCCESS || !module) {
    free_module(module);
    return error;
  }
  module->super = calls;
  FARSIDE_DATA_CALLS(SET_CALL)
  module->fortran_handle = -1;
  win->w_osc_module = &module->super;
  ++listed_windows;
  *model = MPI_WIN_UNIFIED;
  farside_on_created(win);
  farside_prepare_fast_paths(win, flavor);
  return OMPI_SUCCESS;
}
