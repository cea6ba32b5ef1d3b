#include "store/document_mutations.h"

namespace safegate::store {

std::vector<engine::Mutation> document_mutations(const Document& before, std::optional<Document> after,
                                                 std::vector<engine::Mutation> accepts) {
  if (accepts.empty()) {
    accepts.push_back(
        {.kind = engine::Mutation::Kind::custom, .copy = std::make_unique<Copy>(Copy{.state = CopyState::finished})});
  }
  for (engine::Mutation& mutation : accepts) {
    mutation.copy->id.store = kDocumentStore;
    mutation.joins_next = &mutation != &accepts.back();
  }
  accepts.front().operation = replace_document(before, std::move(after));
  return accepts;
}

}  // namespace safegate::store
