// From the MCA parameters to settings. Both throw on a bad value.
#pragma once

#include "osc/engine/settings.hpp"

namespace farside {

void read_topics();
Settings read_settings();

}  // namespace farside
