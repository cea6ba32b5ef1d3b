#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace safegate {

// "cannot read PATH: REASON", with the reason from errno.
Error file_fault(std::string_view doing, const std::string& path);

// Makes the names in a folder survive a power cut.
Status sync_folder(const std::string& path);

// With mode 0600. The name appears only once the bytes are on disk, so a power cut leaves the whole file or none.
Status write_durably(const std::string& path, std::string_view bytes);

}  // namespace safegate
