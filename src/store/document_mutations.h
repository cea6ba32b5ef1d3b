#pragma once

#include <optional>
#include <vector>

#include "store/documents.h"

namespace safegate::store {

// Returns the mutations that do as replace_document() says and store the accepts, all or none. Commit them in one go;
// the result of the first holds for all. Any thread may call.
std::vector<engine::Mutation> document_mutations(const Document& before, std::optional<Document> after,
                                                 std::vector<engine::Mutation> accepts = {});

}  // namespace safegate::store
