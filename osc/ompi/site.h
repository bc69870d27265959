/* What Open MPI knows of the job and its networks. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

int farside_job_size(void);
int farside_ranks_on_node(void);

const char* farside_pml_name(void);
/* The mtl or the btls that carry the pml's messages, from index 0 on. Null after the last. */
const char* farside_pml_transport(int index);
/* Never null. */
const char* farside_ofi_providers(void);

/* The parameters of Open MPI's TCP btl, whether or not that is in use. */
struct farside_tcp_parameters {
  const char* if_include; /* Neither is null. */
  const char* if_exclude;
  int port_min; /* Both are zero unless they are set. */
  int port_range;
};
struct farside_tcp_parameters farside_read_tcp_parameters(void);

#ifdef __cplusplus
}
#endif
