#pragma once

namespace safegate {

const char* version();

}  // namespace safegate
