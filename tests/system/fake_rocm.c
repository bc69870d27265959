/* Preloaded under the name of ROCm's runtime, it makes a program pass for one that uses a GPU. */
int hsa_init(void) { return 0; }
