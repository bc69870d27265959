# The MPI suite on the btls for RDMA networks, over the TCP that their libraries also drive.
