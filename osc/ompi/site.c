#include "ompi_config.h"

#include "ompi/proc/proc.h"
#include "opal/util/proc.h"
#include "osc/ompi/site.h"

int farside_job_size(void) { return ompi_proc_world_size(); }

int farside_ranks_on_node(void) { return (int)opal_process_info.num_local_peers + 1; }
