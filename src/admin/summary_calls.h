#pragma once

#include "admin/call.h"

// The calls that say at a glance what is failing, what is connected to what, and what the caller may do about it.
namespace safegate::admin {

Answer list_error_groups(const Services& services, const Call& call);
Answer list_backlogs(const Services& services, const Call& call);
Answer list_connectors(const Services& services, const Call& call);
Answer get_user(const Services& services, const Call& call);

}  // namespace safegate::admin
