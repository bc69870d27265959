// What `count` of something cost: seconds for all of them, and the most resident memory that any rank gains once its
// buffers and a first window exist. Each is collective and checks its data.
#pragma once

#include "options.hpp"
#include "result.hpp"

namespace bench {

// Scattered doubles, under a fence and under a lock.
Measurement measure_puts_in_an_epoch(const Options& options, int count);
Measurement measure_get_sums_in_an_epoch(const Options& options, int count);

// Makes an indexed type, sums through it and frees it.
Measurement measure_blocks_in_a_type(const Options& options, int count);

// Attaches the regions in no order, puts into each and detaches them. The window is dynamic whatever the options say.
Measurement measure_attached_regions(const Options& options, int count);

// Opens the windows, uses and checks each, and frees them.
Measurement measure_open_windows(const Options& options, int count);

}  // namespace bench
