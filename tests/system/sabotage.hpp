// Fails Farside's calls for memory, mappings, descriptors, threads, registrations and connections, by standing in for
// the functions of the libraries.
#pragma once

namespace sabotage {

// Until disarm(), each such call of this thread fails if it is the first from its place, and a line names it.
void arm();
// Returns whether a call has failed.
bool disarm();

}  // namespace sabotage
