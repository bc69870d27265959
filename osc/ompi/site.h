/* What Open MPI knows of the job and its networks. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

int farside_job_size(void);
int farside_ranks_on_node(void);

#ifdef __cplusplus
}
#endif
