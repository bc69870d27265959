"""What the rows of the published tables do. An operation is followed by a flush unless something else is named."""

BASELINE = {
    "put-8B": "Put 8 B",
    "get-8B": "Get 8 B",
    "sum-8B": "Sum (`MPI_Accumulate`) 8 B",
    "fetch-add": "Fetch-and-add",
    "compare-swap": "Compare-and-swap",
    "rget-8B": "Rget 8 B, wait",
    "put-scattered": "100 scattered puts of 8 B",
    "get-scattered": "100 scattered gets of 8 B",
    "sum-scattered": "100 scattered sums of 8 B",
    "put-6KB": "Put 6 KB",
    "put-800KB": "Put 800 KB",
    "get-800KB": "Get 800 KB",
    "put-32MB": "Put 32 MB",
    "sum-6KB": "Sum 6 KB",
    "sum-800KB": "Sum 800 KB",
    "put-column": "Put a column of 1,000 doubles",
    "get-patch": "Get a 2-D patch of 15 KB",
    "sum-patch": "Sum into that patch",
    "sum-indexed": "Sum into 700 indexed doubles",
    "lock-put-unlock": "Lock, put 8 B, unlock",
    "put-fence": "Put 8 B, fence",
    "put-pscw": "Start, put 8 B, complete",
    "fetch-200B": "Get_accumulate with `MPI_NO_OP`, 200 B",
    "replace-200B": "Accumulate with `MPI_REPLACE`, 200 B",
    "idle-flushes": "Flush_local_all and flush_all, idle",
    "sum-new-type": "Make a subarray type, sum through it, free it",
    "make-window": "Make and free a window of 64 KB",
}

APPLICATION = {
    "random-puts": "1,000 puts of 8 B at random places in 512 MB",
    "random-gets": "1,000 such gets",
    "random-sums": "1,000 such sums",
    "dependent-get": "Get 8 B from a place that depends on the last",
    "rgets-20KB": "Eight Rgets of 20 KB at random places, wait",
    "rgets-300KB": "Eight such Rgets of 300 KB",
    "rgets-3MB": "Eight such Rgets of 3 MB",
    "both-sum-40KB": "Both ranks sum 40 KB into separate parts of one target",
    "both-fetch-add": "Both ranks fetch-and-add on separate words of one target",
    "lock-get-unlock": "Shared lock, get 320 B, unlock",
    "lock-all-get-unlock": "Lock_all, get 320 B, unlock_all",
    "window-life-64MB": "Make a window of 64 MB, fill it, read it once, free it",
}

PROGRESS = {
    "fetch-add-idle-target": "Fetch-and-add, timed singly, while the target waits in MPI",
    "fetch-add-busy-target": "The same while the target computes",
    "late-put": "Until the target sees a put whose origin computes for 1 ms after flush_local",
}

FLOORS = {
    "memcpy-6KB": "`memcpy` of 6 KB",
    "memcpy-800KB": "`memcpy` of 800 KB",
    "memcpy-32MB": "`memcpy` of 32 MB",
    "dependent-load": "A load from 512 MB whose place depends on the last",
    "cache-line": "A cache line to the other core and back",
    "tcp-8B": "TCP round trip with 8 B",
    "tcp-6KB": "TCP round trip with 6 KB",
    "tcp-800KB": "TCP round trip with 800 KB",
    "tcp-32MB": "TCP round trip with 32 MB",
}

CALLERS = {"multiple": "C with `MPI_THREAD_MULTIPLE`", "fortran": "Fortran", "python": "Python (mpi4py)"}
CALLS = {"put": "Put", "get": "Get", "sum": "Sum", "fetch-add": "Fetch-and-add"}

# By hosts and window.
SETTINGS = {
    (1, "allocate"): "One host, allocate",
    (1, "create-allocmem"): "One host, create on `MPI_Alloc_mem`",
    (1, "create"): "One host, create on `malloc`",
    (2, "allocate"): "Two hosts, allocate",
}
