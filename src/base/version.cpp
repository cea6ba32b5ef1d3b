#include "base/version.h"

namespace safegate {

const char* version() { return SAFEGATE_VERSION; }

}  // namespace safegate
