/* The boundary between the C glue, which sees Open MPI's internals, and the C++ code, which sees only mpi.h.
 * Link-time optimisation inlines the small accessors into the fast path. */
#pragma once

#include <mpi.h>
#include <stdbool.h>  // NOLINT(modernize-deprecated-headers)
#include <stddef.h>   // NOLINT(modernize-deprecated-headers)
#include <stdint.h>   // NOLINT(modernize-deprecated-headers)

#ifdef __cplusplus
extern "C" {
#endif

/* As the osc interface has it. Version 4 of that makes it size_t, and nothing here narrows it. */
typedef int farside_count;  // NOLINT(modernize-use-using)

/* ---- Provided by the C glue ---- */

/* component.c */
extern char* farside_tune;

/* module.c */
void* farside_module_tail(MPI_Win win);
bool farside_is_finalizing(void);
const char* farside_window_name(MPI_Win win);
MPI_Errhandler farside_error_handler(MPI_Win win);
/* Before any window. Has the component end while Open MPI's communicators and requests still work. */
void farside_watch_teardown(void);
/* Once for each key, before any window. */
void farside_declare_info(const char* key, const char* initial);
/* Has Open MPI report the key, and tell farside_on_info() of changes. `initial` is null if the user gave a value. */
void farside_subscribe(MPI_Win win, const char* key, const char* initial);
/* The value that the window was created with. */
bool farside_read_info(MPI_Win win, const char* key, char* value, int capacity);

/* datatype.c */
struct farside_blocks {
  ptrdiff_t offset;
  size_t length;
  size_t count;
  ptrdiff_t stride;
};
/* Its size if it is predefined and has no padding, and else zero. */
size_t farside_dense_size(MPI_Datatype type);
size_t farside_type_size(MPI_Datatype type);
bool farside_is_predefined(MPI_Datatype type);
bool farside_is_usable(MPI_Datatype type);
ptrdiff_t farside_extent(MPI_Datatype type);
/* Small and distinct for the named types. */
int farside_type_index(MPI_Datatype type);
/* Whether a predefined type without a name, as from MPI_Type_create_f90_real, is a copy of the named one. */
bool farside_is_copy_of(MPI_Datatype type, MPI_Datatype named);
/* Null if it mixes several. */
MPI_Datatype farside_base_type(MPI_Datatype type);
/* True if the type is nothing but these blocks. */
bool farside_as_blocks(MPI_Datatype type, struct farside_blocks* blocks);
/* Reports the type's description to farside_on_blocks(), farside_on_loop() and farside_on_loop_end(). */
void farside_describe_type(MPI_Datatype type, void* compiler);
void* farside_type_attribute(MPI_Datatype type, int keyval);
/* The ops in the order of farside::Op; any other gives a larger number. */
unsigned farside_op_index(MPI_Op op);

/* services.c */
void farside_progress(void);
void farside_start_polling(void);
void farside_stop_polling(void);
bool farside_is_threaded(void);
uint64_t farside_process_name(void);
int farside_job_rank(void);
int farside_rank_on_node(void);
/* Whether no process of the job on this host has asked with that name before. */
bool farside_is_first_on_host(const char* name);
int farside_group_size(MPI_Group group);
uint64_t farside_group_member(MPI_Group group, int index);
bool farside_watch_unmaps(void (*listener)(void* start, size_t bytes));
/* Open MPI drops it when it ends. */
void farside_forget_unmap_hook(void);
int farside_private_comm(MPI_Comm comm, MPI_Comm* copy);
void farside_free_comm(MPI_Comm comm);
int farside_send(const void* data, size_t bytes, int rank, MPI_Comm comm, MPI_Request* request);
int farside_receive(void* data, size_t bytes, MPI_Comm comm, MPI_Request* request);
/* Never calls the progress engine. Frees a complete request. */
bool farside_test(MPI_Request request, size_t* bytes, int* error);
void farside_abandon(MPI_Request request);

/* accelerator.c */
/* When the component starts. */
void farside_find_accelerator(void);
bool farside_has_accelerator(void);
/* Whether the user has asked for this component by name. */
bool farside_is_named(void);
/* Whether the program may pass GPU memory that UCX can reach, and Open MPI cannot tell from host memory. */
bool farside_only_ucx_knows_devices(void);
/* These two need one. */
bool farside_is_on_device(const void* address);
bool farside_copy_with_accelerator(void* to, const void* from, size_t bytes);

/* request.c */
MPI_Request farside_finished_request(void);
MPI_Request farside_new_request(MPI_Win win);
MPI_Win farside_window_of_request(MPI_Request request);
void farside_complete_request(MPI_Request request, int error);

/* ---- Provided by the C++ code. No exception leaves these. ---- */

/* lifecycle.cpp */
void farside_on_init(void);
void farside_on_finalize(void);
/* Collective. */
bool farside_can_serve(MPI_Comm comm, int flavor);
size_t farside_tail_size(MPI_Comm comm);
int farside_on_create(MPI_Win win, void** base, size_t size, int unit, MPI_Comm comm, int flavor, void* tail);
void farside_on_created(MPI_Win win);
int farside_on_free(MPI_Win win);
/* Whether the value is valid. */
bool farside_on_info(MPI_Win win, const char* key, const char* value);
int farside_on_progress(void);

/* alloc_mem.cpp */
void* farside_on_alloc_mem(size_t bytes, size_t alignment);
void farside_on_free_mem(void* memory);

/* types.cpp */
void farside_on_blocks(void* compiler, struct farside_blocks blocks);
void farside_on_loop(void* compiler, size_t count, ptrdiff_t stride);
void farside_on_loop_end(void* compiler);

/* data_calls.cpp */
#define FARSIDE_ORIGIN(constness) constness void *origin, farside_count origin_count, MPI_Datatype origin_type
#define FARSIDE_RESULT void *result, farside_count result_count, MPI_Datatype result_type
#define FARSIDE_TARGET int rank, MPI_Aint displacement, farside_count target_count, MPI_Datatype target_type
int farside_put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win);
int farside_get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win);
int farside_accumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win);
int farside_get_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win);
int farside_rput(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request);
int farside_rget(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request);
int farside_raccumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win, MPI_Request* request);
int farside_rget_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win,
                            MPI_Request* request);
int farside_fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement,
                         MPI_Op op, MPI_Win win);
int farside_compare_and_swap(const void* origin, const void* expected, void* result, MPI_Datatype type, int rank,
                             MPI_Aint displacement, MPI_Win win);
#define FARSIDE_DATA_CALLS(X) \
  X(put)                      \
  X(get)                      \
  X(accumulate) X(get_accumulate) X(rput) X(rget) X(raccumulate) X(rget_accumulate) X(fetch_and_op) X(compare_and_swap)

/* device_calls.cpp: the same, for an Open MPI with an accelerator. */
#define FARSIDE_MEMBER(name) __typeof__(farside_##name)* name; /* NOLINT(bugprone-macro-parentheses) */
extern const struct farside_data_calls { FARSIDE_DATA_CALLS(FARSIDE_MEMBER) } farside_device_calls;

/* window_calls.cpp */
void farside_start_counting(MPI_Win win);
uint64_t farside_read_counter(MPI_Win win, int route, int counter);
int farside_shared_query(MPI_Win win, int rank, size_t* size, int* unit, void* base);
int farside_attach(MPI_Win win, void* base, size_t size);
int farside_detach(MPI_Win win, const void* base);
int farside_fence(int assertion, MPI_Win win);
int farside_start(MPI_Group group, int assertion, MPI_Win win);
int farside_complete(MPI_Win win);
int farside_post(MPI_Group group, int assertion, MPI_Win win);
int farside_wait(MPI_Win win);
int farside_win_test(MPI_Win win, int* flag);
int farside_lock(int type, int rank, int assertion, MPI_Win win);
int farside_unlock(int rank, MPI_Win win);
int farside_lock_all(int assertion, MPI_Win win);
int farside_unlock_all(MPI_Win win);
int farside_sync(MPI_Win win);
int farside_flush(int rank, MPI_Win win);
int farside_flush_all(MPI_Win win);
int farside_flush_local(int rank, MPI_Win win);
int farside_flush_local_all(MPI_Win win);

#ifdef __cplusplus
}
#endif
