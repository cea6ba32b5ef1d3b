#pragma once

#include <span>
#include <string_view>

#include "engine/archive.h"
#include "store/lmdb.h"

namespace safegate::store {

// Archive::search over the stores of one folder, which come in the order of their numbers. Each read transaction lasts
// for one message or a few thousand slots. However little the patience, every call gets further than the last. Any
// thread but a shard's may call it. It throws LmdbError if a store cannot be read.
Result<engine::Page> search(std::span<const Environment* const> stores, engine::Filter filter, std::string_view cursor,
                            size_t limit, Duration patience);

}  // namespace safegate::store
