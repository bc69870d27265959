// UCX prints an error wherever a call fails. Farside reports those failures itself, or goes around them.
#pragma once

#include <string>

namespace farside {

// While one lives, UCX's warnings and errors on this thread are not printed, unless UCX_LOG_LEVEL is set.
class QuietUcx {
 public:
  QuietUcx();
  QuietUcx(const QuietUcx&) = delete;
  QuietUcx& operator=(const QuietUcx&) = delete;
  ~QuietUcx();

  // The first error that the outermost one has held back, as " (text)". Empty if there is none.
  static std::string detail();
};

}  // namespace farside
